//! A warp's part of a warpgroup product: its 16 rows. The values are there at issue, like any others.

use super::{Context, Effect, FaultKind, Outcome, Threads, problem};
use crate::isa::{
    CHUNK_BYTES, CORE_ROWS, Factors, Instruction, LaneMask, Lanes, MatrixDescriptor, Predicate, Product, Strip, Sums,
    WARP_ROWS, WARP_SIZE, WARPGROUP_WARPS, multiply_strip, unpack_factors, vectorised,
};

const GROUP: usize = CORE_ROWS as usize;
const GROUPS_IN_STRIP: usize = WARP_SIZE / GROUP;
/// The lanes of a fragment that hold one row.
const QUAD: usize = 4;

/// Room to work in, and where the last product found its operands.
#[derive(Default)]
pub struct ProductScratch {
    /// Those of `a`, unless it is in registers, and of `b`.
    pub descriptors: [Option<MatrixDescriptor>; 2],
    factors: Box<[Factors; 2]>,
    sums: Vec<Lanes>,
}

/// Columns are dealt to a strip's lanes as a fragment has them: the even ones of a group, then the odd ones.
#[inline(always)]
fn lane_of_column(column: usize) -> usize {
    column / GROUP * GROUP + column % 2 * QUAD + column % GROUP / 2
}

/// Reads some groups of eight rows of A, which is operand 0, or columns of B. Fails with an address that is out of bounds.
#[inline(always)]
fn read_strip(
    shared: &[u8],
    (descriptor, transposed): (MatrixDescriptor, bool),
    groups: std::ops::Range<usize>,
    operand: usize,
) -> Result<Strip, u32> {
    let lane_of = |place: usize| if operand == 0 { place } else { lane_of_column(place) };
    let mut strip = Strip::default();
    for (index, group) in groups.enumerate() {
        for (half, row) in (0..2 * GROUP).map(|row| (row / GROUP, row % GROUP)) {
            let address = descriptor.chunk(group as u32, half as u32, row as u32);
            let chunk = shared.get(address as usize..).and_then(<[u8]>::first_chunk::<{ CHUNK_BYTES as usize }>);
            let chunk = *chunk.ok_or(address)?;
            if transposed {
                let word = &mut strip[half * QUAD + row / 2];
                for (across, element) in bytemuck::cast::<_, [u16; GROUP]>(chunk).into_iter().enumerate() {
                    word.0[lane_of(index * GROUP + across)] |= u32::from(element) << (row % 2 * 16);
                }
            } else {
                for (place, word) in bytemuck::cast::<_, [u32; QUAD]>(chunk).into_iter().enumerate() {
                    strip[half * QUAD + place].0[lane_of(index * GROUP + row)] = word;
                }
            }
        }
    }
    Ok(strip)
}

vectorised! {
    /// Adds to the `fragments` of a strip of columns.
    fn accumulate(product: &Product, [a, b]: &[Factors; 2], fragments: &mut [Lanes]) {
        let (mut sums, is_packed) = (Sums::default(), product.accumulator.bits() == 16);
        // A register's band of rows, and the first lane of its columns in the strip.
        let place = |index: usize| match is_packed {
            true => (index % 2 * GROUP, index / 2 * GROUP),
            false => (index / 2 % 2 * GROUP, index / 4 * GROUP + index % 2 * QUAD),
        };
        for (index, fragment) in fragments.iter().enumerate() {
            let (band, first) = place(index);
            for (row, quad) in sums[band..].iter_mut().zip(fragment.0.as_chunks::<QUAD>().0) {
                row.0[first..][..QUAD].copy_from_slice(quad);
                if is_packed {
                    row.0[first + QUAD..][..QUAD].copy_from_slice(&quad.map(|word| word >> 16));
                }
            }
        }
        multiply_strip(product, a, b, &mut sums);
        for (index, fragment) in fragments.iter_mut().enumerate() {
            let (band, first) = place(index);
            for (row, quad) in sums[band..].iter().zip(fragment.0.as_chunks_mut::<QUAD>().0) {
                quad.copy_from_slice(&row.0[first..][..QUAD]);
                if is_packed {
                    quad.iter_mut().zip(&row.0[first + QUAD..]).for_each(|(word, odd)| *word |= odd << 16);
                }
            }
        }
    }
}

impl Threads {
    #[inline(never)]
    pub(super) fn multiply(
        &mut self,
        instruction: &Instruction,
        product: &Product,
        enabled: LaneMask,
        context: &mut Context,
    ) -> Outcome {
        let is_whole = (self.number / WARPGROUP_WARPS + 1) * WARPGROUP_WARPS <= context.grid.shape.warps();
        if enabled != LaneMask::MAX || !is_whole {
            let what = "begins a warpgroup product, which takes all 128 threads of a warpgroup together";
            return problem(FaultKind::IllegalInstruction, enabled, what.to_owned());
        }
        self.product_groups += u32::from(product.commits);
        let mut scratch = std::mem::take(&mut context.scratch.product).unwrap_or_default();
        scratch.descriptors = [None; 2];
        let outcome =
            if product.columns == 0 { Ok(()) } else { self.add_product(instruction, product, context, &mut scratch) };
        context.scratch.product = Some(scratch);
        outcome.map(|()| Effect::Product)
    }

    fn add_product(
        &mut self,
        instruction: &Instruction,
        product: &Product,
        context: &Context,
        ProductScratch { descriptors, factors, sums }: &mut ProductScratch,
    ) -> Outcome<()> {
        let (shared, source) = (&context.block.shared, |index| self.source(instruction, index, context));
        let mut read = |operand: usize, groups| {
            let (first, transposed) = (2 - 2 * operand, product.transposed[operand]);
            let descriptor = *descriptors[operand]
                .get_or_insert_with(|| MatrixDescriptor::new([source(first).0[0], source(first + 1).0[0]], transposed));
            read_strip(shared, (descriptor, transposed), groups, operand).or_else(|address| {
                let (MatrixDescriptor { start, leading, stride, .. }, name) = (descriptor, ["A", "B"][operand]);
                let what = format!(
                    "has a bad matrix descriptor: {name} starts at {start:#x}, with offsets of {leading} and {stride} bytes, \
                     and so reaches shared address {address:#x}, outside the block's {} bytes",
                    shared.len()
                );
                problem(FaultKind::IllegalAddress, 1, what)
            })
        };
        let a = if product.a_in_registers {
            let mut strip = Strip::default();
            for index in 0..product.a_words() {
                for (lane, word) in source(2 + index).0.into_iter().enumerate() {
                    strip[index / 2 * QUAD + lane % QUAD].0[index % 2 * GROUP + lane / QUAD] = word;
                }
            }
            strip
        } else {
            let first = (self.number % WARPGROUP_WARPS) as usize * WARP_ROWS / GROUP;
            read(0, first..first + WARP_ROWS / GROUP)?
        };
        unpack_factors(&mut factors[0], &a, product.a, product.negated);
        let keeps = self.registers.test(*instruction.predicate_sources.first().unwrap_or(&Predicate::TRUE)) != 0;
        let (first_sum, words) = (2 + product.a_words(), product.accumulator_words());
        sums.clear();
        sums.extend((first_sum..first_sum + words).map(|index| if keeps { source(index) } else { Lanes::default() }));
        let groups = usize::from(product.columns) / GROUP;
        for (strip, fragments) in sums.chunks_mut(words / groups * GROUPS_IN_STRIP).enumerate() {
            let first = strip * GROUPS_IN_STRIP;
            let b = read(1, first..groups.min(first + GROUPS_IN_STRIP))?;
            unpack_factors(&mut factors[1], &b, product.b, false);
            accumulate(product, factors, fragments);
        }
        self.write(instruction, sums, LaneMask::MAX);
        Ok(())
    }
}
