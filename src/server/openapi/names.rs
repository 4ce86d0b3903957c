//! Replacing the schemas that `utoipa` inlines with references by name. A client generator makes a
//! class for each inline schema, so an app in a list would otherwise not be an `App`.

use std::collections::BTreeMap;

use utoipa::PartialSchema;
use utoipa::openapi::schema::{ArrayItems, Components};
use utoipa::openapi::{Ref, RefOr, Schema};

/// The schema name of each kind of map, by the JSON type of its values.
const MAPS: [(&str, &str); 3] =
    [("integer", "Resources"), ("number", "Share"), ("string", "Labels")];

pub fn refer_by_name(components: &mut Components) {
    for (name, schema) in &mut components.schemas {
        name_parts(schema, name.strip_prefix("List_"));
    }
    components.schemas.insert("Share".into(), BTreeMap::<String, f64>::schema());
    components.schemas.insert("Labels".into(), BTreeMap::<String, String>::schema());
}

/// `item` is the name of the items, if this is a list.
fn name_parts(schema: &mut RefOr<Schema>, item: Option<&str>) {
    match schema {
        RefOr::T(Schema::AllOf(all)) => all.items.iter_mut().for_each(|it| name_parts(it, None)),
        RefOr::T(Schema::Object(object)) => {
            object.properties.values_mut().for_each(|property| name_property(property, item));
        }
        _ => {}
    }
}

fn name_property(property: &mut RefOr<Schema>, item: Option<&str>) {
    if let (RefOr::T(Schema::Array(array)), Some(item)) = (&mut *property, item) {
        array.items = ArrayItems::RefOrSchema(Box::new(Ref::from_schema_name(item).into()));
    }
    let spelled = serde_json::json!(property);
    let is_map_of =
        |(values, _): &&(&str, &str)| spelled["additionalProperties"]["type"] == *values;
    if let Some((_, name)) = MAPS.iter().find(is_map_of) {
        let named = Ref::builder().ref_location_from_schema_name(*name);
        *property = named.description(spelled["description"].as_str()).build().into();
    }
}
