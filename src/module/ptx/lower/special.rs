//! Special registers.

use super::Lowering;
use super::build::DIFFERENT;
use super::form::{Lowered, malformed, unsupported};
use crate::isa::{DriverConstant, PARAMETER_BANK, Special, WARP_SIZE};
use crate::module::ptx::routine::*;

/// The bound on `%warpid` that every card since sm_30 reports or stays below.
const WARP_IDENTIFIERS: u32 = 64;

/// The starts of the names of PTX's other special registers.
const UNMODELLED: [&str; 2] = ["%pm", "%envreg"];

/// A word of what the driver tells a kernel.
fn driver_word(wanted: DriverConstant, word: u8) -> Input {
    let place = DriverConstant::layout(None).find(|&(_, constant)| constant == wanted);
    let offset = place.expect("PTX's layout has every constant").0 as u16 + 4 * u16::from(word);
    Input::new(Value::Constant { bank: PARAMETER_BANK, offset })
}

impl Lowering<'_, '_> {
    /// Two words; the high one is zero for all but the 64-bit registers.
    pub fn special_register(&mut self, name: &str, component: Option<&str>) -> Lowered<[Input; 2]> {
        use DriverConstant::*;
        let constant = |constant, word| Ok([driver_word(constant, word), ZERO]);
        let wide = |constant| Ok([0, 1].map(|word| driver_word(constant, word)));
        let axis =
            component.and_then(|axis| ["x", "y", "z"].iter().position(|&name| name == axis)).map(|axis| axis as u8);
        let special = match (name, axis) {
            ("%tid", Some(axis)) => Special::ThreadIndex(axis),
            ("%ctaid", Some(axis)) => Special::BlockIndex(axis),
            ("%ntid", Some(axis)) => return constant(BlockSize, axis),
            ("%nctaid", Some(axis)) => return constant(GridSize, axis),
            ("%clusterid", Some(axis)) => Special::ClusterIndex(axis),
            ("%cluster_ctaid", Some(axis)) => Special::IndexInCluster(axis),
            ("%cluster_ctarank", _) => Special::Rank,
            ("%nclusterid", Some(axis)) => return constant(GridSizeInClusters, axis),
            ("%cluster_nctaid", Some(axis)) => return constant(ClusterSize, axis),
            ("%cluster_nctarank", _) => return constant(ClusterBlocks, 0),
            ("%is_explicit_cluster", _) => {
                return Ok([self.compare(DIFFERENT, false, driver_word(HasClusters, 0), ZERO); 2]);
            }
            ("%tid" | "%ctaid" | "%clusterid" | "%ntid" | "%nctaid" | "%nclusterid", None) => {
                return unsupported(format_args!("`{name}` without `.x`, `.y` or `.z`"));
            }
            ("%envreg1", _) => return constant(Workspace, 0),
            ("%envreg2", _) => return constant(Workspace, 1),
            ("%nsmid", _) => return constant(SmCount, 0),
            ("%gridid", _) => return wide(GridId),
            ("%current_graph_exec", _) => return wide(Graph),
            ("%dynamic_smem_size", _) => return constant(DynamicSharedBytes, 0),
            ("%aggr_smem_size", _) => return constant(AllSharedBytes, 0),
            ("%total_smem_size", _) => {
                let allocated = self.special(Special::SharedBytes);
                return Ok([self.add(allocated, driver_word(ReservedSharedBytes, 0).negated()), ZERO]);
            }
            ("%reserved_smem_offset_begin" | "%reserved_smem_offset_0" | "%reserved_smem_offset_1", _) => {
                return constant(ReserveStart, 0);
            }
            ("%reserved_smem_offset_end", _) => return constant(ReserveEnd, 0),
            ("%reserved_smem_offset_cap", _) => {
                return Ok([self.add(driver_word(ReserveStart, 0), driver_word(ReservedSharedBytes, 0)), ZERO]);
            }
            ("%warpsize", _) => return Ok(immediates(WARP_SIZE as u64)),
            ("%nwarpid", _) => return Ok(immediates(WARP_IDENTIFIERS.into())),
            ("%laneid", _) => Special::Lane,
            ("%warpid", _) => Special::Warp,
            ("%smid", _) => Special::Sm,
            ("%lanemask_eq", _) => Special::LanesEqual,
            ("%lanemask_lt", _) => Special::LanesBelow,
            ("%lanemask_le", _) => Special::LanesUpTo,
            ("%lanemask_gt", _) => Special::LanesAbove,
            ("%lanemask_ge", _) => Special::LanesFrom,
            ("%clock" | "%clock64", _) => Special::Clock,
            ("%clock_hi", _) => Special::ClockHigh,
            ("%globaltimer" | "%globaltimer_lo", _) => Special::Nanoseconds,
            ("%globaltimer_hi", _) => Special::NanosecondsHigh,
            _ if UNMODELLED.iter().any(|start| name.starts_with(start)) => {
                return unsupported(format_args!("`{name}`"));
            }
            _ => return malformed(format!("`{name}` is not declared")),
        };
        let is_wide = matches!(name, "%clock64" | "%globaltimer");
        let words = self.step(Action::Special(special), &[], 1 + usize::from(is_wide), 0);
        Ok([words[0], words.get(1).copied().unwrap_or(ZERO)])
    }

    pub fn lane(&mut self) -> Input {
        self.special(Special::Lane)
    }
}
