//! Where the blocks of a cluster go: each to an SM of its own, all within one GPC.

use std::cmp::Reverse;

use crate::memory::Topology;
use crate::model::Model;
use crate::sm::ClusterSms;

pub struct Placement {
    /// The SMs that can share a cluster, TPC by TPC: those of each GPC, and those of each TPC that is left over.
    groups: Vec<Vec<u16>>,
    next: usize,
}

impl Placement {
    pub fn new(model: &Model) -> Self {
        let (members, usable) = (Topology::new(model).members, &model.block_clusters.gpc_sms);
        let is_described =
            members.iter().map(|sms| sms.len() as u32).eq(model.interconnect.cluster_sms.iter().copied());
        let (mut groups, mut spare) = (Vec::new(), Vec::new());
        for (gpc, sms) in members.iter().enumerate() {
            let count =
                usable.get(gpc).filter(|_| is_described).map_or(sms.len(), |&count| sms.len().min(count as usize));
            groups.push(sms[..count].to_vec());
            spare.extend(sms[count..].chunks(model.interconnect.tpc_sms as usize).map(<[u16]>::to_vec));
        }
        spare.append(&mut groups);
        Self { groups: spare, next: 0 }
    }

    /// How many clusters of a size the card holds at once.
    pub fn capacity(&self, size: u32, blocks_per_sm: u32) -> u32 {
        let sizes = self.groups.iter().map(|sms| sms.len() as u32);
        sizes.filter(|&sms| sms >= size).map(|sms| sms * blocks_per_sm / size).sum()
    }

    /// Takes the groups in turn, but fills the emptiest SMs first. `room` is in blocks, by SM.
    pub fn place(&mut self, size: usize, is_first: bool, room: &[u32]) -> Option<ClusterSms> {
        let first = if is_first { 0 } else { self.next };
        let choice = |group: usize| {
            let mut sms = self.groups[group].clone();
            sms.sort_by_key(|&sm| Reverse(room[usize::from(sm)]));
            let least = room[usize::from(*sms.get(size - 1)?)];
            (least > 0).then_some((least, group, sms))
        };
        let choices = (first..self.groups.len()).chain(0..first).filter_map(choice);
        let (_, group, sms) = choices.min_by_key(|&(least, ..)| Reverse(least))?;
        self.next = group + 1;
        Some(std::array::from_fn(|rank| if rank < size { sms[rank] } else { 0 }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `cudaOccupancyMaxActiveClusters` says on an H100, for sizes from 1 up.
    const AT_ONE_BLOCK: [u32; 16] = [132, 66, 39, 30, 22, 17, 15, 15, 9, 7, 7, 7, 7, 7, 7, 7];
    const AT_EIGHT_BLOCKS: [u32; 16] = [1056, 528, 327, 248, 193, 163, 139, 124, 102, 88, 81, 74, 67, 65, 58, 58];

    #[test]
    fn as_many_clusters_are_placed_as_an_h100_holds() {
        let mut placement = Placement::new(&Model::load("h100", &[]).unwrap());
        for (blocks, expected) in [(1, AT_ONE_BLOCK), (8, AT_EIGHT_BLOCKS)] {
            for (size, expected) in (1..).zip(expected) {
                let (mut room, mut placed) = (vec![blocks; 132], 0);
                while let Some(sms) = placement.place(size, placed == 0, &room) {
                    sms[..size].iter().for_each(|&sm| room[usize::from(sm)] -= 1);
                    placed += 1;
                }
                assert_eq!([placed, placement.capacity(size as u32, blocks)], [expected; 2], "size {size}");
            }
        }
    }
}
