//! Amounts as replies give them: by name, with an entry for every resource that the cluster knows.

use crate::cluster::{Amounts, Cluster, Portion, Share, Totals};

pub fn totals(cluster: &Cluster, amounts: &Amounts) -> Totals {
    cluster.dimensions.totals(amounts, cluster.dimensions.all())
}

pub fn portion(cluster: &Cluster, share: &Share) -> Portion {
    cluster.dimensions.portion(share, cluster.dimensions.all())
}
