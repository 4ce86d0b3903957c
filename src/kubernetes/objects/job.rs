//! A Job, and the markers by which pods say that they are a gang.

use k8s_openapi::api::batch::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

const OWN_MARKER: &str = "evenhand/gang";
/// For Kueue and for Volcano, the marker that names a group and the one that gives its size.
const GROUP_MARKERS: [(&str, &str); 2] = [
    ("kueue.x-k8s.io/pod-group-name", "kueue.x-k8s.io/pod-group-total-count"),
    ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-min-member"),
];

#[derive(PartialEq)]
pub struct Job {
    pub deadline_seconds: Option<i64>,
    /// How many pods it runs at once.
    pub width: usize,
    pub gang: Option<GangMarker>,
    pub is_active: bool,
}

impl From<api::Job> for Job {
    fn from(job: api::Job) -> Self {
        let spec = job.spec.unwrap_or_default();
        let mut conditions = job.status.and_then(|it| it.conditions).into_iter().flatten();
        let has_ended = conditions.any(|it| {
            ["Complete", "Failed", "Suspended"].contains(&it.type_.as_str()) && it.status == "True"
        });
        let width = spec.parallelism.unwrap_or(1).min(spec.completions.unwrap_or(i32::MAX));
        Self {
            deadline_seconds: spec.active_deadline_seconds,
            width: width.max(1) as usize,
            gang: GangMarker::of(&job.metadata),
            is_active: !has_ended,
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct GangMarker {
    /// Without a name, the gang is the pods of one owner.
    pub name: Option<String>,
    pub size: GangSize,
    /// The marker that gives the size, for messages.
    pub field: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum GangSize {
    Of(usize),
    WholeJob,
    Unreadable,
}

impl GangMarker {
    /// Each marker may be a label or an annotation.
    pub(super) fn of(metadata: &ObjectMeta) -> Option<Self> {
        let get = |key: &str| {
            [&metadata.labels, &metadata.annotations]
                .into_iter()
                .find_map(|it| it.as_ref()?.get(key))
        };
        let size = |field| match get(field).map(|it| it.trim()) {
            Some("true") if field == OWN_MARKER => GangSize::WholeJob,
            text => match text.map(str::parse) {
                Some(Ok(count @ 1..)) => GangSize::Of(count),
                _ => GangSize::Unreadable,
            },
        };
        let named =
            GROUP_MARKERS.into_iter().find_map(|(name, field)| Some((Some(get(name)?), field)));
        let own = get(OWN_MARKER).filter(|it| *it != "false").map(|_| (None, OWN_MARKER));
        let (name, field) = named.or(own)?;
        Some(Self { name: name.cloned(), size: size(field), field })
    }
}
