//! Which SMs share a cluster's ports, and which partition of the L2 those lead to.

use crate::memory::address_map::partitions_and_shards;
use crate::model::Model;

#[derive(Clone)]
pub struct Topology {
    /// By SM.
    pub cluster_of: Vec<u16>,
    pub clusters: usize,
    /// By cluster: its SMs, TPC by TPC.
    pub members: Vec<Vec<u16>>,
    /// By cluster: its partition, and its number among the clusters of that.
    pub ports: Vec<(usize, usize)>,
}

impl Topology {
    /// SMs are numbered as blocks fill them: the clusters in turn, and the first SM of every TPC before any second one.
    pub fn new(model: &Model) -> Self {
        let (sms, given) = (model.sm.count, &model.interconnect.cluster_sms);
        let clusters = model.interconnect.clusters.min(sms);
        let holds =
            given.len() == clusters as usize && given.iter().map(|&sms| u64::from(sms)).sum::<u64>() == u64::from(sms);
        let even = (0..clusters).map(|cluster| sms / clusters + u32::from(cluster < sms % clusters));
        let sizes = if holds { given.clone() } else { even.collect() };
        let partitions = partitions_and_shards(model).0 as usize;
        let partition_of = |cluster: usize| cluster * partitions / clusters as usize;
        let first_of = |partition: usize| (partition * clusters as usize).div_ceil(partitions);
        let ports =
            (0..clusters as usize).map(|cluster| (partition_of(cluster), cluster - first_of(partition_of(cluster))));
        let mut places =
            Vec::from_iter((0..).zip(sizes).flat_map(|(cluster, size)| (0..size).map(move |sm| (sm, cluster))));
        let tpc_sms = model.interconnect.tpc_sms;
        places.sort_by_key(|&(sm, cluster)| (sm % tpc_sms, sm, cluster));
        let mut members = vec![Vec::new(); clusters as usize];
        let mut numbered = Vec::from_iter(places.iter().copied().zip(0..));
        numbered.sort_unstable();
        numbered.into_iter().for_each(|((_, cluster), sm)| members[usize::from(cluster)].push(sm));
        let cluster_of = places.into_iter().map(|(_, cluster)| cluster).collect();
        Self { cluster_of, members, clusters: clusters as usize, ports: ports.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clusters_have_their_given_sizes_unless_those_do_not_fit_the_card() {
        let sizes = |settings: &[&str]| {
            let settings = Vec::from_iter(settings.iter().map(|setting| setting.parse().unwrap()));
            let Topology { cluster_of, clusters, .. } = Topology::new(&Model::load("h100", &settings).unwrap());
            Vec::from_iter((0..clusters as u16).map(|cluster| cluster_of.iter().filter(|&&of| of == cluster).count()))
        };
        assert_eq!(sizes(&[]), [16, 16, 16, 18, 16, 16, 16, 18]);
        assert_eq!(sizes(&["sm.count=20"]), [3, 3, 3, 3, 2, 2, 2, 2]);
        assert_eq!(sizes(&["sm.count=3"]), [1, 1, 1]);
    }

    #[test]
    fn every_eighth_block_is_not_kept_to_one_cluster_or_partition() {
        let Topology { cluster_of, ports, .. } = Topology::new(&Model::load("h100", &[]).unwrap());
        assert_eq!((&cluster_of[..3], &cluster_of[63..68]), (&[0, 1, 2][..], &[7, 3, 7, 0, 1][..]));
        assert_eq!([0, 72].map(|sm| ports[usize::from(cluster_of[sm])]), [(0, 0), (1, 2)]);
    }
}
