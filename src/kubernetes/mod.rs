//! Evenhand as the scheduler of a Kubernetes cluster, or as its observer.
//!
//! Each folder imports only from those above it in this table.
//!
//! | Folder | Holds |
//! |---|---|
//! | `objects` | The little that we keep of each Kubernetes object, in our units |
//! | `view` | All of those objects, kept current by watches |
//! | `mapping` | What they mean to the service: apps, requests, heartbeats and protection. It is pure. |
//! | `scheduler`, `observer` | The client of the REST API that binds and deletes pods; the source of a mirror |

mod mapping;
mod objects;
mod observer;
mod scheduler;
mod view;

pub use self::mapping::default_config;
pub use self::observer::Observer;
pub use self::scheduler::{Options, schedule};
pub use self::view::Connection;
