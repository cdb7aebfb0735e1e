//! The hints in kernels' code that the readers accept and the machine does not act on.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexSet;

use super::sources::mnemonic;
use crate::device::LaunchReport;
use crate::isa::Operation;
use crate::module::{is_idle_hint, short_name};

/// Each hint of each kernel, such as "`EF` in `copy`".
pub(super) fn in_code(launches: &[LaunchReport]) -> IndexSet<String> {
    let (mut seen, mut hints) = (HashSet::new(), IndexSet::new());
    for kernel in launches.iter().map(|launch| &launch.code).filter(|kernel| seen.insert(Arc::as_ptr(kernel))) {
        for (instruction, origin) in kernel.code.iter().zip(&kernel.origins) {
            let may_have_hints = matches!(instruction.operation, Operation::Access(_) | Operation::Nop);
            let idle = mnemonic(origin).split('.').filter(|part| may_have_hints && is_idle_hint(part));
            hints.extend(idle.map(|hint| format!("`{hint}` in `{}`", short_name(&kernel.name))));
        }
    }
    hints
}
