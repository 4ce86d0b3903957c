//! The adapter against a real control plane, under the rights that the manifests give it.

mod cluster;
mod faults;
mod gangs;
mod judge;
mod observing;
mod placing;
mod preempting;
mod rig;
