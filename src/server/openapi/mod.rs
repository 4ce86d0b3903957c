//! The OpenAPI document: what the routes declare, with the examples and the errors that all share.

mod events;
mod examples;
mod names;

use axum::http::StatusCode;
use serde_json::Value;
use utoipa::openapi::example::ExampleBuilder;
use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::schema::{KnownFormat, ObjectBuilder, SchemaFormat, Type};
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{Content, InfoBuilder, OpenApi, Ref, RefOr, Required, Response, Tag};
use utoipa::{PartialSchema, ToSchema};

use self::examples::{Body, Example};
use super::http::error::{self, problem_details};
use super::http::guard::{SECURITY_SCHEME, operations};
use super::http::paging::Order;
use super::routes::{self, ServiceKind, tag};
use crate::api::{ProblemCode, ProblemDetails};

const TAGS: [(&str, &str); 6] = [
    (tag::SET_UP, "Two queues, and an app in each."),
    (tag::SCHEDULE, "One app asks for its share, of a node that the other fills."),
    (tag::AUDIT, "Who was preempted, and why."),
    (tag::STATE, "The cluster as it is now."),
    (tag::OPERATE, "For maintenance, monitoring, probes and test rigs."),
    (tag::END, "Taking things away again."),
];

const INTRODUCTION: &str = "\
A fair-share scheduler that can account for every preemption. Nodes post heartbeats, apps post \
requests, and auditors ask why.

**To see a preemption**, start `evenhand serve` on an empty database and execute the examples from \
top to bottom, and both of the heartbeat's. Under `evenhand demo` there already are some: go to `GET /v1/preemptions`.

A 2xx reply to a write means that it is durable, and every `PUT`, `DELETE` and heartbeat is safe to \
repeat. Later releases may add fields to replies and values to enumerations.";

const ABOUT_TOKENS: &str =
    "The secret that `evenhand token` printed. A service started without `--tokens` needs none.";

/// The document of the routes that a service of this `kind` has.
pub fn document(kind: ServiceKind) -> OpenApi {
    let mut document = routes::all(kind).into_parts().1;
    let info = InfoBuilder::new().title("Evenhand").version(env!("CARGO_PKG_VERSION"));
    document.info = info.description(Some(INTRODUCTION)).build();
    let tag = |(name, description): (&str, &str)| {
        Tag::builder().name(name).description(Some(description)).build()
    };
    document.tags = Some(TAGS.map(tag).into());
    let components = document.components.get_or_insert_default();
    components.schemas.insert(ProblemDetails::name().into(), ProblemDetails::schema());
    components.schemas.insert(ProblemCode::name().into(), ProblemCode::schema());
    components.schemas.insert(Order::name().into(), Order::schema());
    events::describe_types(components);
    names::refer_by_name(components);
    let bearer = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).description(Some(ABOUT_TOKENS));
    components.add_security_scheme(SECURITY_SCHEME, SecurityScheme::Http(bearer.build()));

    let mut examples = examples::all();
    for (path, item) in &mut document.paths.paths {
        for write in [&mut item.put, &mut item.post, &mut item.delete].into_iter().flatten() {
            let redirect = Response::new("This is a standby. Repeat the call at `Location`.");
            write.responses.responses.insert("307".into(), redirect.into());
        }
        for operation in operations(item) {
            let id = operation.operation_id.as_deref().unwrap_or_default();
            let example = examples.remove(id).unwrap_or_else(|| panic!("{id} has no example"));
            illustrate(operation, example);
            add_errors(operation, path);
        }
    }
    allow_empty_bodies(&mut document);
    document
}

/// Marks these bodies as optional here, since a body declared as an `Option` would seem to accept
/// `null`.
fn allow_empty_bodies(document: &mut OpenApi) {
    for operation in document.paths.paths.values_mut().flat_map(operations) {
        if matches!(operation.operation_id.as_deref(), Some("make_plan" | "put_cordon"))
            && let Some(RefOr::T(body)) = &mut operation.request_body
        {
            body.required = Some(Required::False);
        }
    }
}

fn illustrate(operation: &mut Operation, example: Example) {
    let mut ids = example.ids.into_iter();
    for parameter in operation.parameters.iter_mut().flatten() {
        let RefOr::T(parameter) = parameter else { continue };
        if parameter.parameter_in == ParameterIn::Path {
            *parameter = ParameterBuilder::from(parameter.clone())
                .example(ids.next().map(Value::from))
                .build();
        } else if matches!(&parameter.schema, Some(RefOr::Ref(it)) if it.ref_location.ends_with("/Time"))
        {
            // Swagger UI would fill in the example of `Time`, which filters everything out.
            let format = SchemaFormat::KnownFormat(KnownFormat::DateTime);
            parameter.schema =
                Some(ObjectBuilder::new().schema_type(Type::String).format(Some(format)).into());
        }
    }
    if let Some(RefOr::T(body)) = &mut operation.request_body {
        for Body { media_type, title, value } in example.bodies {
            let Some(RefOr::T(content)) = body.content.get_mut(media_type) else { continue };
            let Some(title) = title else {
                content.example = Some(value);
                continue;
            };
            let example = ExampleBuilder::new().summary(title).value(Some(value));
            content.examples.insert((content.examples.len() + 1).to_string(), example.into());
        }
    }
    if let Some(RefOr::T(response)) = operation.responses.responses.get_mut("200") {
        for (content, reply) in response.content.values_mut().zip(example.replies) {
            if let RefOr::T(content) = content {
                content.example = Some(reply);
            }
        }
    }
}

/// Adds the errors that follow from an operation's shape, and gives every error its body.
fn add_errors(operation: &mut Operation, path: &str) {
    let has_body = operation.request_body.is_some();
    let has_input = has_body || operation.parameters.is_some();
    let is_guarded = operation.security.is_some();
    let shared = [
        (has_input, "400", "The request cannot be parsed."),
        (is_guarded, "401", "The token is missing or is not known."),
        (is_guarded, "403", "The caller may not do this, and the reply says why."),
        (has_body, "408", "The body did not arrive in time."),
        (has_body, "413", "The body is over the limit of 4 MiB."),
        (has_body, "415", "The body is not of a type that this route reads."),
        (has_input, "422", "A field or parameter, which the reply names, is wrong."),
        (true, "500", "A fault in the service."),
        (
            path != "/healthz",
            "503",
            "The service cannot answer now. Try again after `Retry-After`.",
        ),
    ];
    let responses = &mut operation.responses.responses;
    for (_, status, description) in shared.into_iter().filter(|(applies, ..)| *applies) {
        responses.entry(status.into()).or_insert_with(|| Response::new(description).into());
    }
    for (status, response) in responses.iter_mut() {
        if let (Ok(status), RefOr::T(response)) = (status.parse::<StatusCode>(), response)
            && status.as_u16() >= 300
        {
            let mut content = Content::new(Some(Ref::from_schema_name(ProblemDetails::name())));
            let (code, _, meaning) = ProblemCode::ALL
                .iter()
                .find(|(_, its_status, _)| status == *its_status)
                .unwrap_or_else(|| panic!("no code has the status {status}"));
            content.example = serde_json::to_value(problem_details(*code, meaning)).ok();
            response.content.insert(error::MEDIA_TYPE.into(), content.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ServiceKind;

    const EVERY_ROUTE: ServiceKind = ServiceKind { has_manual_clock: true, is_mirror: true };

    #[test]
    fn enumerations_are_spelled_as_in_replies() {
        let document = serde_json::to_value(super::document(EVERY_ROUTE)).unwrap();
        let schemas = document["components"]["schemas"].as_object().unwrap();
        assert_eq!(
            schemas["ReasonKind"]["enum"],
            serde_json::json!(["fair_share", "min_share", "priority"])
        );
        for (name, schema) in schemas {
            assert!(!schema["enum"].to_string().contains(char::is_uppercase), "{name}");
        }
    }

    #[test]
    fn lists_and_amounts_are_referred_to_by_names_that_exist() {
        let document = serde_json::to_value(super::document(EVERY_ROUTE)).unwrap();
        let schemas = &document["components"]["schemas"];
        let item = &schemas["List_App"]["properties"]["items"]["items"];
        assert_eq!(item["$ref"], "#/components/schemas/App");
        assert_eq!(schemas["App"]["properties"]["usage"]["$ref"], "#/components/schemas/Resources");
        for after in document.to_string().split("#/components/schemas/").skip(1) {
            let name = after.split('"').next().unwrap();
            assert!(schemas[name].is_object(), "{name}");
        }
    }

    #[test]
    fn the_committed_document_has_every_route_as_it_is_served() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi/openapi.json");
        let served = super::document(EVERY_ROUTE).to_pretty_json().unwrap() + "\n";
        if std::env::var_os("UPDATE_OPENAPI").is_some() {
            std::fs::write(path, &served).unwrap();
        }
        let committed = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
        assert!(
            committed == served,
            "run `UPDATE_OPENAPI=1 cargo test --lib openapi` and review the diff"
        );
    }
}
