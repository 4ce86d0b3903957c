//! The variables that tell a job who it is, and where its peers are.

use std::path::Path;
use std::process::Command;

use super::container_dir::{ContainerDir, ContainerRecord};
use super::gpus::VISIBLE_DEVICES;
use super::tree::CONTAINER_VARIABLE;
use crate::cluster::command::Rendezvous;

const PEERS_VARIABLE: &str = "EVENHAND_PEERS";
/// Linux starts no program with a variable that is longer, counting its name, the `=` and a NUL.
const VARIABLE_BYTES: usize = 128 << 10;

pub fn describe_job(command: &mut Command, record: &ContainerRecord, dir: &ContainerDir) {
    let ContainerRecord { order, gpus, policy, .. } = record;
    command
        .env(CONTAINER_VARIABLE, &*order.id)
        .env("EVENHAND_APP", &*order.app)
        .env("EVENHAND_REQUEST", &*order.request)
        .env("EVENHAND_INDEX", order.index.to_string())
        .env("EVENHAND_CHECKPOINT", dir.checkpoint_file(*policy))
        // CUDA's own order puts the fastest first, and need not be that of `nvidia-smi`.
        .env("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
        .env(VISIBLE_DEVICES, gpus.join(","));
    if let Some(gang) = &order.gang {
        describe_gang(command, gang, &dir.peers_file(*policy));
    }
}

/// The names without a prefix are those that PyTorch reads.
fn describe_gang(command: &mut Command, gang: &Rendezvous, peers_file: &Path) {
    command
        .env("RANK", gang.rank.to_string())
        .env("WORLD_SIZE", gang.world_size.to_string())
        .env("MASTER_ADDR", &*gang.master_addr)
        .env("MASTER_PORT", gang.master_port.to_string())
        .env("EVENHAND_PEERS_FILE", peers_file);
    let peers = gang.peers.join(",");
    if PEERS_VARIABLE.len() + peers.len() + 2 <= VARIABLE_BYTES {
        command.env(PEERS_VARIABLE, peers);
    } else {
        command.env_remove(PEERS_VARIABLE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Name;

    #[test]
    fn a_job_starts_however_long_its_list_of_peers_is() {
        for (last_bytes, expected) in [(112, "131056\n"), (113, "0\n")] {
            let mut peers = vec![Name::known(&"x".repeat(127)); 1_023];
            peers.push(Name::known(&"x".repeat(last_bytes)));
            let master_addr = peers[0].clone();
            let gang =
                Rendezvous { rank: 0, world_size: 1_024, master_addr, master_port: 1, peers };
            let mut command = Command::new("sh");
            command.args(["-c", "echo ${#EVENHAND_PEERS}"]).env(PEERS_VARIABLE, "another's");
            describe_gang(&mut command, &gang, Path::new("peers"));
            assert_eq!(command.output().unwrap().stdout, expected.as_bytes());
        }
    }
}
