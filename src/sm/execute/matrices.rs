//! How `ldmatrix` and `stmatrix` deal the rows of 8x8 matrices out to lanes.

use crate::isa::{Lanes, WARP_SIZE};
use crate::memory::Words;

pub const MATRIX_ROWS: usize = 8;

/// Lane `l` of a matrix register holds two elements of row `l / 4`, or with `transpose` of that column.
/// Returns the row and column of its `half`.
#[inline(always)]
fn element_of(lane: usize, half: usize, transpose: bool) -> (usize, usize) {
    let (across, along) = (lane / 4, lane % 4 * 2 + half);
    if transpose { (along, across) } else { (across, along) }
}

/// From lanes that each hold a 16-byte row to registers that each hold an 8x8 matrix.
#[inline(always)]
pub fn matrices_of_rows(rows: &Words, transpose: bool) -> Words {
    let mut matrices = Words::default();
    for (matrix, register) in matrices.iter_mut().enumerate() {
        let words = Lanes::from_fn(|lane| rows[lane % 4].0[matrix * MATRIX_ROWS + lane / 4]);
        let element = |lane, half| {
            let (row, column) = element_of(lane, half, true);
            words.0[row * 4 + column / 2] >> (column % 2 * 16) & 0xffff
        };
        *register = if transpose { Lanes::from_fn(|lane| element(lane, 0) | element(lane, 1) << 16) } else { words };
    }
    matrices
}

pub fn rows_of_matrices(matrices: &Words, transpose: bool) -> Words {
    let mut rows = Words::default();
    for (matrix, register) in matrices.iter().enumerate() {
        for (lane, half) in (0..WARP_SIZE).flat_map(|lane| [(lane, 0), (lane, 1)]) {
            let (row, column) = element_of(lane, half, transpose);
            rows[column / 2].0[matrix * MATRIX_ROWS + row] |=
                (register.0[lane] >> (half * 16) & 0xffff) << (column % 2 * 16);
        }
    }
    rows
}
