//! A real control plane on loopback, with a stand-in kubelet. The benchmark uses it too.

mod api;
mod control_plane;
mod kubelet;
pub mod objects;

pub use self::control_plane::{ControlPlane, Server};
