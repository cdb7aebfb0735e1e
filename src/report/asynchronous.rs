//! What the units that work beside the warps have done, in a line each.

use indicatif::{HumanBytes, HumanCount};

use super::metrics::ratio;
use super::style::counted;
use crate::counters::Counters;
use crate::memory::SECTOR_BYTES;

impl Counters {
    /// Those that have been used, by name.
    pub(super) fn asynchronous_units(&self) -> Vec<(&'static str, String)> {
        let mut lines = Vec::new();
        if self.warpgroup_products > 0 {
            let (products, conflicts) =
                (counted(self.warpgroup_products, "product"), counted(self.product_bank_conflicts, "bank conflict"));
            lines.push((
                "wgmma",
                format!("{products}; {conflicts} in {} wavefronts", HumanCount(self.product_wavefronts)),
            ));
        }
        if self.bulk_copies > 0 {
            let [loaded, stored] = [self.bulk_load_bytes, self.bulk_store_bytes].map(HumanBytes);
            let (copies, cycles) = (HumanCount(self.bulk_copies), ratio(self.bulk_copy_cycles, self.bulk_copies));
            lines.push((
                "Bulk copies",
                format!("{copies}, of {cycles:.0} cycles each; {loaded} loaded, {stored} stored"),
            ));
        }
        if self.peer_sectors + self.cluster_waits > 0 {
            let (moved, waits) =
                (HumanBytes(self.peer_sectors * u64::from(SECTOR_BYTES)), counted(self.cluster_waits, "wait"));
            lines.push(("Clusters", format!("{moved} between blocks; {waits} at their barriers")));
        }
        lines
    }
}
