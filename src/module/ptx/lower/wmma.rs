//! `wmma`, whose fragments are rows of `mma` fragments.
//!
//! The longer side of the result runs along the rows of `mma`, so m8n32k16 is computed transposed.

use super::Lowering;
use super::form::{Form, Lowered, unsupported};
use super::matrix::{ROW_BYTES, Shape, element_type, fragment_words, register_type, tensor_product};
use super::memory::Target;
use crate::isa::{AccessKind, Compute, Format, Number, Space};
use crate::module::ptx::routine::*;
use crate::module::ptx::types::Type;

/// PTX gives every f16 factor this many registers, repeating the fragment to fill them.
const F16_FACTOR_WORDS: usize = 8;
const F16: Number = Number::Float(Format::F16);

/// A matrix in memory. Lane `l` holds, of each 8-row piece, a run of elements in row `l / 4`.
struct Tile {
    start: Target,
    /// In elements.
    stride: Input,
    element_bits: u32,
    /// The elements in a lane's run, of which a piece has four across.
    run: u32,
    /// Whether a run's elements are neighbours in memory.
    is_contiguous: bool,
    /// The first row and column of each piece, in the fragment's order.
    pieces: Vec<(u32, u32)>,
}

/// The pieces of a matrix that `mma` takes `height` rows at a time.
fn pieces(rows: u32, columns: u32, height: u32, run: u32) -> Vec<(u32, u32)> {
    let across = |top: u32| {
        let down = move |column| (top..top + height).step_by(8).map(move |row| (row, column));
        (0..columns).step_by(4 * run as usize).flat_map(down)
    };
    (0..rows).step_by(height as usize).flat_map(across).collect()
}

/// The sides of the result as it is computed, and whether that is transposed.
fn sides(shape: Shape) -> (u32, u32, bool) {
    (shape.m.max(shape.n), shape.m.min(shape.n), shape.n > shape.m)
}

fn factor_words(elements: u32, element: Number) -> usize {
    if element == F16 { F16_FACTOR_WORDS } else { fragment_words(elements, element) }
}

impl<'a> Lowering<'a, '_> {
    pub fn wmma(&mut self, form: &mut Form<'a>) -> Lowered {
        form.accept(&["sync", "aligned", "rn"]);
        let (action, shape) = (form.one_of(&["load", "store", "mma"]), Shape::take(form));
        let (action, shape) = form.require(action.zip(shape), "`.load`, `.store` or `.mma`, and a shape")?;
        if !matches!((shape.m, shape.n, shape.k), (16, 16, 8 | 16) | (32, 8, 16) | (8, 32, 16) | (8, 8, 4 | 32 | 128)) {
            return unsupported(format_args!("`wmma.{shape}`"));
        }
        if action == "mma" {
            self.wmma_product(form, shape)
        } else {
            self.wmma_transfer(form, shape, action == "store")
        }
    }

    fn wmma_product(&mut self, form: &mut Form<'a>, shape: Shape) -> Lowered {
        form.accept(&["row", "col"]);
        let (a, b, c) = match [(); 4].map(|()| form.take(element_type)) {
            [Some(d), Some(c), None, _] if c == d => (F16, F16, c),
            [Some(d), Some(a), Some(b), Some(c)] if c == d => (a, b, c),
            _ => return unsupported("`wmma.mma` without one type for C and D"),
        };
        let (rows, columns, is_transposed) = sides(shape);
        let part = Shape { m: rows.min(16), n: 8, k: shape.k };
        let matrix = tensor_product(form, part, if is_transposed { [b, a, c] } else { [a, b, c] })?;
        let [destination, a_operand, b_operand, c_operand] = form.operands()?;
        let a_words = self.read_fragment(a_operand, a, factor_words(shape.m * shape.k, a))?;
        let b_words = self.read_fragment(b_operand, b, factor_words(shape.n * shape.k, b))?;
        let c_words = self.read_fragment(c_operand, c, fragment_words(rows * columns, c))?;
        let (left, right) = if is_transposed { (b_words, a_words) } else { (a_words, b_words) };
        let mut result = Inputs::new();
        for (index, addend) in c_words.chunks(fragment_words(part.m * part.n, c)).enumerate() {
            let (across, left_words, right_words) =
                (columns as usize / 8, fragment_words(part.m * part.k, a), fragment_words(part.n * part.k, a));
            let left = &left[index / across * left_words..][..left_words];
            let right = &right[index % across * right_words..][..right_words];
            result.extend(self.step(
                Action::Compute(Compute::Matrix(matrix)),
                &[left, right, addend].concat(),
                addend.len(),
                0,
            ));
        }
        self.write_vector(destination, register_type(c), &result)
    }

    fn wmma_transfer(&mut self, form: &mut Form<'a>, shape: Shape, stores: bool) -> Lowered {
        let (which, layout) = (form.one_of(&["a", "b", "c", "d"]), form.one_of(&["row", "col"]));
        let (space, element) = (form.parse(), form.take(element_type));
        let ((which, layout), element) =
            form.require(which.zip(layout).zip(element), "a matrix, a layout and a type")?;
        let ([first, second], stride) = form.operands_and(1)?;
        let (registers, address) = if stores { (second, first) } else { (first, second) };
        let (element_bits, (long, short, is_transposed)) = (element.bits(), sides(shape));
        let is_factor = matches!(which, "a" | "b");
        let (rows, columns, is_contiguous, height) = match which {
            "a" => (shape.m, shape.k, layout == "row", if is_transposed { 8 } else { shape.m.min(16) }),
            "b" => (shape.n, shape.k, layout == "col", if is_transposed { 16 } else { 8 }),
            _ => (long, short, (layout == "row") != is_transposed, long.min(16)),
        };
        let run = if is_factor { (32 / element_bits).max(1) } else { 2 };
        if columns % (4 * run) != 0
            || run * element_bits < 32
            || element_bits > 64
            || element_bits < 8 && !is_contiguous
            || stores && is_factor
        {
            return unsupported(format_args!("`wmma.{shape}` with this type and layout"));
        }
        let stride =
            stride.first().map_or(Ok(immediate(if is_contiguous { columns } else { rows })), |each| self.word(each))?;
        let pieces = pieces(rows, columns, height, run);
        let tile = Tile { start: self.target(address, space)?, stride, element_bits, run, is_contiguous, pieces };
        if stores {
            let words = self.read_fragment(registers, element, fragment_words(rows * columns, element))?;
            self.store_tile(&tile, &words);
            return Ok(());
        }
        let loads_matrices = is_factor
            && tile.start.space == Space::Shared
            && (element_bits == 16 || is_contiguous && element_bits < 32);
        let mut words = if loads_matrices { self.load_tile_by_rows(&tile) } else { self.load_tile(&tile) };
        if is_factor {
            words = words.iter().copied().cycle().take(factor_words(rows * columns, element)).collect();
        }
        self.write_vector(registers, register_type(element), &words)
    }

    /// The element in a lane's own `row` and `column` past those of `corner`.
    fn tile_element(&mut self, tile: &Tile, [row, column]: [Input; 2], corner: (u32, u32)) -> Target {
        let ([line, within], (lines, further)) =
            if tile.is_contiguous { ([row, column], corner) } else { ([column, row], (corner.1, corner.0)) };
        let [pitch, within] = [tile.stride, within].map(|elements| match tile.element_bits {
            ..8 => self.shift_right(false, elements, immediate((8 / tile.element_bits).ilog2())),
            _ => self.shift_left(elements, immediate((tile.element_bits / 8).ilog2())),
        });
        let own = self.multiply_add(line, pitch, within);
        let address = if tile.start.space == Space::Shared {
            let first = self.add(tile.start.address[0], own);
            [self.multiply_add(pitch, immediate(lines), first), ZERO]
        } else {
            let first = self.add_wide([own, ZERO], 0, tile.start.address);
            self.multiply_wide(false, pitch, immediate(lines), first)
        };
        Target { address, offset: (further * tile.element_bits / 8) as i32, ..tile.start }
    }

    /// The accesses to a lane's runs, in the fragment's order, and the type that each moves.
    fn tile_accesses(&mut self, tile: &Tile) -> (Vec<Target>, Type) {
        let lane = self.lane();
        let (row, quarter) = (self.shift_right(false, lane, immediate(2)), self.mask(lane, 3));
        let column = self.shift_left(quarter, immediate(tile.run.ilog2()));
        let at_once = if tile.is_contiguous { tile.run } else { 1 };
        let corners = tile
            .pieces
            .iter()
            .flat_map(|&(row, first)| (first..first + tile.run).step_by(at_once as usize).map(move |at| (row, at)));
        let targets = corners.map(|corner| self.tile_element(tile, [row, column], corner)).collect();
        (
            targets,
            [Type::B8, Type::B16, Type::B32, Type::B64, Type::B128][(at_once * tile.element_bits / 8).ilog2() as usize],
        )
    }

    fn load_tile(&mut self, tile: &Tile) -> Inputs {
        let (targets, of) = self.tile_accesses(tile);
        let load = |target| self.access(AccessKind::Load { signed: false }, target, of.bytes(), &[], of.words());
        let elements: Inputs = targets.into_iter().flat_map(load).collect();
        self.pack(&elements, of)
    }

    fn store_tile(&mut self, tile: &Tile, words: &[Input]) {
        let (targets, of) = self.tile_accesses(tile);
        let elements = self.unpack(words, of, targets.len());
        for (target, data) in targets.into_iter().zip(elements.chunks(of.words())) {
            self.access(AccessKind::Store, target, of.bytes(), data, 0);
        }
    }

    /// Loads up to four pieces at a time as 8x8 matrices, for which each lane gives one row's address.
    fn load_tile_by_rows(&mut self, tile: &Tile) -> Inputs {
        let (lane, count) = (self.lane(), tile.pieces.len().min(4));
        let mut own = [ZERO; 2];
        own[usize::from(!tile.is_contiguous)] = self.mask(lane, 7);
        // Bits 3 and 4 of the lane pick the piece.
        for (bit, &(row, column)) in (3..).zip(tile.pieces.iter().take(count.min(3)).skip(1)) {
            let shifted = self.shift_right(false, lane, immediate(bit));
            let is_set = self.mask(shifted, 1);
            own = [
                self.multiply_add(is_set, immediate(row), own[0]),
                self.multiply_add(is_set, immediate(column), own[1]),
            ];
        }
        let load = |pieces: &[(u32, u32)]| {
            let target = self.tile_element(tile, own, pieces[0]);
            self.access(AccessKind::LoadMatrices { transpose: !tile.is_contiguous }, target, ROW_BYTES, &[], count)
        };
        tile.pieces.chunks(count).flat_map(load).collect()
    }
}
