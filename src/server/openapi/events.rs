//! A schema for each type of event. `Event` is their parent, with a discriminator, so that a
//! generated client still reads a type that a later release adds.

use serde_json::json;
use utoipa::ToSchema;
use utoipa::openapi::Ref;
use utoipa::openapi::schema::{AllOfBuilder, Components, ObjectBuilder, Type};

use crate::api::EventView;
use crate::cluster::Event;

pub fn describe_types(components: &mut Components) {
    let mut named = Vec::new();
    let mut mapping = serde_json::Map::new();
    for (kind, data) in Event::schemas(&mut named) {
        let name = format!("Event_{kind}");
        let r#type = ObjectBuilder::new().schema_type(Type::String).enum_values(Some([kind]));
        let own = ObjectBuilder::new().property("type", r#type).property("data", data);
        let event = AllOfBuilder::new().item(Ref::from_schema_name(EventView::name())).item(own);
        mapping.insert(kind.into(), Ref::from_schema_name(&name).ref_location.into());
        components.schemas.insert(name, event.into());
    }
    for (name, schema) in named {
        components.schemas.entry(name).or_insert(schema);
    }
    let discriminator = json!({"propertyName": "type", "mapping": mapping});
    let parent = components.schemas.get_mut(&*EventView::name()).expect("a route has events");
    let own = AllOfBuilder::new().item(parent.clone());
    *parent = own.discriminator(serde_json::from_value(discriminator).ok()).into();
}
