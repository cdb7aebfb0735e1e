// Warpgroup matrix products of seeded operands, in each type and layout. Prints a checksum for each case.
#include "cases.cuh"

constexpr int WORDS = 16384;

// Shared memory holds nothing but elements, so that any descriptor makes sense.
template <class Form, bool InRegisters>
__global__ void product(const uint32_t *elements, const uint32_t *sums, uint64_t a, uint64_t b, int keep, uint32_t *out) {
    auto &s = dynamic_shared<uint32_t[WORDS]>();
    for (int i = threadIdx.x; i < WORDS; i += 128) s[i] = elements[i];
    fence_async();
    __syncthreads();
    uint32_t fragment[4];
    int d[Form::COUNT];
    for (int i = 0; i < 4; i++) fragment[i] = elements[i * 128 + threadIdx.x];
    for (int i = 0; i < Form::COUNT; i++) d[i] = sums[i * 128 + threadIdx.x];
    wgmma_fence(d);
    if constexpr (InRegisters) Form::mma(d, fragment, b + (address(s) >> 4), keep);
    else Form::mma(d, a + (address(s) >> 4), b + (address(s) >> 4), keep);
    wgmma_commit();
    wgmma_wait<0>(d);
    for (int i = 0; i < Form::COUNT; i++) out[i * 128 + threadIdx.x] = d[i];
}

// The bits of a type, and those of them that are random or always set where values are near 1.
struct Type {
    int bits;
    uint32_t random, set;
};
constexpr Type F32{32, 0x83FFFFFF, 0x3C000000}, F16{16, 0x9FFF, 0x2000}, BF16{16, 0x83FF, 0x3C00};
constexpr Type F8{8, 0xBF, 0}, BITS{32, ~0u, 0};
enum Spread { NEAR_ONE, MOSTLY_ZERO, ANY_BITS };

std::vector<uint32_t> elements(uint32_t seed, Type type, Spread spread) {
    std::vector<uint32_t> words(WORDS);
    for (int i = 0, count = 32 / type.bits; i < WORDS * count; i++) {
        uint32_t bits = noise(seed, i) >> (32 - type.bits);
        if (spread != ANY_BITS) bits = bits & type.random | type.set;
        if (spread == MOSTLY_ZERO && draw(seed + 1, i, 0, 3)) bits = 0;
        words[i / count] |= bits << i % count * type.bits;
    }
    return words;
}

uint64_t layout(int start, int width, int leading, int stride, int base_offset = 0) {
    uint64_t mode = width == 128 ? 1 : width == 64 ? 2 : width == 32 ? 3 : 0;
    return start >> 4 | leading >> 4 << 16 | uint64_t(stride >> 4) << 32 | uint64_t(base_offset) << 49 | mode << 62;
}

template <class Form, bool InRegisters> void run(std::string name, Spread spread, uint64_t a, uint64_t b, int keep = 1) {
    Words inputs(elements(1, Form::ELEMENT, spread)), sums(elements(3, Form::SUM, spread));
    Output<uint32_t> out(Form::COUNT * 128);
    launch(product<Form, InRegisters>, 1, 128, 4 * WORDS, inputs.device, sums.device, a, b, keep, out.device);
    conclude(std::string(Form::NAME) + " " + name, out);
}

template <class Form> void values() {
    uint64_t a = layout(0, 128, 16, 1024), b = layout(8192, 128, 16, 1024);
    run<Form, false>("near one", NEAR_ONE, a, b), run<Form, false>("mostly zero", MOSTLY_ZERO, a, b);
    run<Form, false>("any bits", ANY_BITS, a, b), run<Form, false>("without sums", NEAR_ONE, a, b, 0);
    run<Form, true>("from registers", NEAR_ONE, a, b);
}

template <class Form> void layouts() {
    for (int width : {16, 32, 64, 128}) {
        auto name = [&](const char *what) { return "width " + std::to_string(width) + what; };
        run<Form, false>(name(""), NEAR_ONE, layout(0, width, 4096, 1024), layout(16384, width, 1024, 3072));
        run<Form, false>(name(", moved"), NEAR_ONE, layout(32, width, 3072, 2048), layout(1024 + 384, width, 2048, 1152));
        run<Form, false>(name(", base offset"), NEAR_ONE, layout(384, width, 4096, 1024, 3),
                         layout(16384 + 640, width, 1024, 3072, 5));
    }
}

#define FORM(Name, form, note, element, sum, count, shared_tail, register_tail) \
    struct Name {                                                               \
        static constexpr auto NAME = form note;                                 \
        static constexpr Type ELEMENT = element, SUM = sum;                     \
        static constexpr int COUNT = count;                                     \
        static WGMMA_SS(mma, form, int, count, shared_tail)                     \
        static WGMMA_RS(mma, form, int, count, register_tail)                   \
    };
FORM(Half, "m64n32k16.f32.f16.f16", "", F16, F32, 16, ", 1, 1, 0, 0", ", 1, 1, 0")
FORM(Narrow, "m64n8k16.f32.f16.f16", " -a", F16, F32, 4, ", -1, 1, 0, 0", ", -1, 1, 0")
FORM(Wide, "m64n256k16.f32.f16.f16", " -b", F16, F32, 128, ", 1, -1, 0, 0", ", 1, -1, 0")
FORM(Turned, "m64n128k16.f32.f16.f16", " transposed", F16, F32, 64, ", 1, 1, 1, 1", ", 1, 1, 1")
FORM(HalfSums, "m64n32k16.f16.f16.f16", "", F16, F16, 8, ", 1, 1, 0, 0", ", 1, 1, 0")
FORM(Brain, "m64n32k16.f32.bf16.bf16", "", BF16, F32, 16, ", 1, 1, 0, 0", ", 1, 1, 0")
FORM(Tf32, "m64n32k8.f32.tf32.tf32", "", F32, F32, 16, ", 1, 1", ", 1, 1")
FORM(E4, "m64n32k32.f32.e4m3.e4m3", "", F8, F32, 16, ", 1, 1", ", 1, 1")
FORM(E5, "m64n32k32.f32.e5m2.e4m3", " -a -b", F8, F32, 16, ", -1, -1", ", -1, -1")
FORM(EHalf, "m64n32k32.f16.e4m3.e5m2", "", F8, F16, 8, ", 1, 1", ", 1, 1")
FORM(Bytes, "m64n32k32.s32.s8.u8", "", BITS, BITS, 16, "", "")
constexpr Type NEAR_LIMIT{32, 0xFFFF, 0x7FFF0000};
FORM(Saturated, "m64n32k32.satfinite.s32.u8.s8", "", BITS, NEAR_LIMIT, 16, "", "")
FORM(Bits, "m64n32k256.s32.b1.b1.and.popc", "", BITS, BITS, 16, "", "")

int main() {
    values<Half>(), values<Narrow>(), values<Wide>(), values<Turned>(), values<HalfSums>(), values<Brain>();
    values<Tf32>(), values<E4>(), values<E5>(), values<EHalf>(), values<Bytes>(), values<Saturated>(), values<Bits>();
    layouts<Half>(), layouts<Turned>(), layouts<Bytes>();
}
