//! Reading back the claims that `observe_only` recorded and did not make.

use crate::api::AdviceView;
use crate::cluster::{Event, Seq};
use crate::store::{EventFilter, Page, Store, StoreError, Window};

/// A page of the advice among the events that match `filter`. No name in it is withheld.
pub async fn advice(
    store: &Store,
    filter: EventFilter,
    window: Window,
) -> Result<Page<AdviceView>, StoreError> {
    let filter = EventFilter { kind: Some("preemption_advised".into()), ..filter };
    let Page { items, next } = store.events(&filter, Seq::MAX, window).await?;
    let views = items.iter().map(|entry| match entry.event()? {
        Event::PreemptionAdvised(advice) => {
            Ok(AdviceView { seq: entry.seq, at: entry.at(), advice: advice.worded() })
        }
        _ => Err(StoreError::damaged(entry.seq, "it is filed as advice")),
    });
    Ok(Page { items: views.collect::<Result<_, _>>()?, next })
}
