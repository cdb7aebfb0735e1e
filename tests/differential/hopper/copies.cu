// Bulk and tensor copies of seeded data: shapes, edges, swizzles and reductions. Prints a checksum for each case.
#include "cases.cuh"

constexpr int SHARED_WORDS = 4096, GLOBAL_WORDS = 16384;

struct Shared {
    uint32_t words[SHARED_WORDS];
    Barrier full;
};
struct Corner {
    int at[5], bytes;
};
enum Action { LOAD, STORE, ADD, MIN, MAX, INC, DEC, AND, OR, XOR };

DEVICE Shared &fill_shared(const uint32_t *from) {
    auto &s = dynamic_shared<Shared>();
    for (int i = threadIdx.x; i < SHARED_WORDS; i += blockDim.x) s.words[i] = from[i];
    if (threadIdx.x == 0) s.full.init(1);
    fence_async();
    __syncthreads();
    return s;
}

#define CORNER "r"(c.at[0]), "r"(c.at[1]), "r"(c.at[2]), "r"(c.at[3]), "r"(c.at[4])
#define TENSOR(text) asm volatile(text ::"r"(place), "l"(&map), "r"(address(&s.full)), CORNER : "memory")
#define OF_RANK(n, list)                                                                                                \
    if (rank == n && action == LOAD)                                                                                    \
        TENSOR("cp.async.bulk.prefetch.tensor." #n "d.L2.global [%1, {" list "}];"                                      \
               "cp.async.bulk.tensor." #n "d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {" list "}], [%2];"); \
    if (rank == n && action == STORE) TENSOR("cp.async.bulk.tensor." #n "d.global.shared::cta.bulk_group [%1, {" list "}], [%0];");
#define REDUCING(which, name) \
    if (action == which) TENSOR("cp.reduce.async.bulk.tensor.2d.global.shared::cta." name ".bulk_group [%1, {%3, %4}], [%0];");

DEVICE void copy_box(Shared &s, const CUtensorMap &map, int rank, Action action, Corner c, int offset, uint32_t *out) {
    uint32_t place = address(s.words) + offset;
    if (threadIdx.x == 0) {
        s.full.arrive_expecting(action == LOAD ? c.bytes : 0);
        OF_RANK(1, "%3") OF_RANK(2, "%3, %4") OF_RANK(3, "%3, %4, %5") OF_RANK(4, "%3, %4, %5, %6")
        OF_RANK(5, "%3, %4, %5, %6, %7")
        REDUCING(ADD, "add") REDUCING(MIN, "min") REDUCING(MAX, "max") REDUCING(INC, "inc") REDUCING(DEC, "dec")
        REDUCING(AND, "and") REDUCING(OR, "or") REDUCING(XOR, "xor")
        bulk_commit(), bulk_wait<0>();
        s.full.wait(0);
    }
    __syncthreads();
    if (action != LOAD) return;
    for (int i = threadIdx.x; i < SHARED_WORDS; i += blockDim.x) out[i] = s.words[i];
}

__global__ void tensor_copy(TENSOR_MAP map, const uint32_t *shared, int rank, Action action, Corner c, int offset, uint32_t *out) {
    copy_box(fill_shared(shared), map, rank, action, c, offset, out);
}

// Makes a map of its own from an empty one.
__global__ void own_map(CUtensorMap *map, const uint32_t *shared, const uint32_t *tensor, uint32_t *out) {
    auto &s = dynamic_shared<Shared>();
    s.words[threadIdx.x] = 0;
    __syncwarp();
#define REPLACE(field, bits, value) "tensormap.replace.tile." field ".shared::cta.b1024.b" #bits " [%0], " value ";"
    if (threadIdx.x == 0)
        asm volatile(REPLACE("global_address", 64, "%1") REPLACE("rank", 32, "2") REPLACE("box_dim", 32, "0, 16")
                     REPLACE("box_dim", 32, "1, 9") REPLACE("box_dim", 32, "2, 2") REPLACE("global_dim", 32, "0, 40")
                     REPLACE("global_dim", 32, "1, 12") REPLACE("global_dim", 32, "2, 3") REPLACE("global_stride", 64, "0, 176")
                     REPLACE("global_stride", 64, "1, 4096") REPLACE("element_stride", 32, "0, 1")
                     REPLACE("element_stride", 32, "1, 2") REPLACE("element_stride", 32, "2, 1") REPLACE("elemtype", 32, "7")
                     REPLACE("interleave_layout", 32, "0") REPLACE("swizzle_mode", 32, "2") REPLACE("fill_mode", 32, "1")
                     ::"r"(address(s.words)), "l"(tensor) : "memory");
    __syncwarp();
    asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
                 "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map), "r"(address(s.words)) : "memory");
    __syncwarp();
    copy_box(fill_shared(shared), *map, 3, LOAD, {{28, 5, 1}, 16 * 5 * 2 * 4}, 0, out);
}

#define BULK_REDUCTIONS(X)                                                                                           \
    X(0, "add.u32") X(1, "add.u64") X(2, "add.f32") X(3, "add.f64") X(4, "add.noftz.f16") X(5, "add.noftz.bf16")     \
    X(6, "min.s32") X(7, "max.u32") X(8, "min.u64") X(9, "max.s64") X(10, "min.f16") X(11, "max.bf16") X(12, "inc.u32") \
    X(13, "dec.u32") X(14, "and.b32") X(15, "or.b64") X(16, "xor.b32")

// Two lanes each make a copy.
__global__ void bulk_reduce(const uint32_t *shared, int which, uint32_t *out) {
    auto &s = fill_shared(shared);
    int start = 4 + threadIdx.x * 1028;
#define REDUCE(number, name)                                                               \
    if (which == number && threadIdx.x < 2)                                                \
        asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group." name " [%0], [%1], 2064;" \
                     ::"l"(out + start), "r"(address(s.words + start)) : "memory");
    BULK_REDUCTIONS(REDUCE)
    bulk_commit(), bulk_wait<0>();
}

struct Case {
    int type = CU_TENSOR_MAP_DATA_TYPE_FLOAT16, rank = 2, swizzle = 0, fill = 0, offset = 0;
    cuuint64_t size[5] = {100, 20, 3, 2, 2}, strides[4] = {416, 8320, 16, 32};
    cuuint32_t box[5] = {32, 10, 2, 2, 2}, steps[5] = {1, 1, 1, 1, 1};
    Corner corner = {16, 3};
    uint32_t mask = ~0u;
};

void run(std::string name, Action action, Case c) {
    constexpr int ELEMENT_BYTES[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
    c.corner.bytes = c.box[0] * ELEMENT_BYTES[c.type];
    for (int axis = 1; axis < c.rank; axis++) c.corner.bytes *= (c.box[axis] + c.steps[axis] - 1) / c.steps[axis];
    Words shared(SHARED_WORDS, 1, c.mask), initial(GLOBAL_WORDS, 2, c.mask);
    Output<uint32_t> tensor(GLOBAL_WORDS), loaded(SHARED_WORDS);
    CHECK(cudaMemcpy(tensor.device, initial.device, 4 * GLOBAL_WORDS, cudaMemcpyDeviceToDevice));
    CUtensorMap map;
    CHECK(tensor_map_encoder()(&map, CUtensorMapDataType(c.type), c.rank, tensor.device, c.size, c.strides, c.box, c.steps,
                               CU_TENSOR_MAP_INTERLEAVE_NONE, CUtensorMapSwizzle(c.swizzle),
                               CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CUtensorMapFloatOOBfill(c.fill)));
    launch(tensor_copy, 1, 128, sizeof(Shared), map, shared.device, c.rank, action, c.corner, c.offset, loaded.device);
    conclude(name, action == LOAD ? loaded : tensor);
}

#define ONE(action, ...)                            \
    {                                               \
        Case c;                                     \
        __VA_ARGS__;                                \
        run(#action " " #__VA_ARGS__, action, c);   \
    }
#define BOTH(...) ONE(LOAD, __VA_ARGS__) ONE(STORE, __VA_ARGS__)

int main() {
    BOTH(c.rank = 1) BOTH(c.rank = 2) BOTH(c.rank = 3, c.corner = {8, 15, 2})
    ONE(LOAD, c.rank = 4, c.corner = {8, 1, 1, 1}) ONE(LOAD, c.rank = 5, c.corner = {80, 15, -1, 0, 1})
    ONE(STORE, c.rank = 5, c.box[0] = 8, c.corner = {8, 15, 1, 0, 0})
    BOTH(c.corner = {88, 15}) ONE(LOAD, c.corner = {-8, -2}) BOTH(c.corner = {200, 0})
    BOTH(c.type = 0, c.corner = {80, 0}) BOTH(c.type = 8, c.size[0] = 33)
    BOTH(c.swizzle = 1, c.box[0] = 16) BOTH(c.swizzle = 2) BOTH(c.swizzle = 3, c.box[0] = 64)
    BOTH(c.swizzle = 3, c.box[0] = 64, c.offset = 384) BOTH(c.swizzle = 2, c.offset = 128)
    BOTH(c.swizzle = 3) BOTH(c.swizzle = 2, c.box[0] = 24) BOTH(c.swizzle = 1, c.box[0] = 8)
    BOTH(c.steps[1] = 3) BOTH(c.rank = 3, c.steps[2] = 2, c.box[2] = 3)
    ONE(LOAD, c.fill = 1, c.corner = {88, 15}) ONE(LOAD, c.type = 9, c.fill = 1, c.corner = {88, 15})
    ONE(LOAD, c.type = 7, c.fill = 1, c.corner = {88, 15}) ONE(LOAD, c.type = 8, c.fill = 1, c.size[0] = 33)
    BOTH(c.type = 10) BOTH(c.type = 11) BOTH(c.type = 12) ONE(LOAD, c.type = 11, c.fill = 1, c.corner = {88, 15})
    ONE(LOAD, c.type = 11, c.mask = 0x80FFF000)
    ONE(ADD, c.type = 2) ONE(ADD, c.type = 4, c.size[0] = 33) ONE(ADD, c.type = 6, c.corner = {88, 15}) ONE(ADD, c.type = 9)
    ONE(ADD, c.type = 7, c.mask = 0x80FFFFFF) ONE(ADD, c.type = 10, c.mask = 0x80FFFFFF) ONE(ADD, c.type = 7, c.swizzle = 3)
    ONE(MIN, c.type = 3) ONE(MIN, c.type = 6) ONE(MAX, c.type = 2) ONE(MAX, c.type = 5, c.size[0] = 33) ONE(MAX, c.type = 9)
    ONE(INC, c.type = 2) ONE(DEC, c.type = 2) ONE(AND, c.type = 2) ONE(OR, c.type = 4, c.size[0] = 33) ONE(XOR, c.type = 2)

    Words shared(SHARED_WORDS, 1), initial(GLOBAL_WORDS, 2), map(32, 3);
    Output<uint32_t> out(SHARED_WORDS);
    launch(own_map, 1, 32, sizeof(Shared), (CUtensorMap *)map.device, shared.device, initial.device, out.device);
    conclude("a map made by the kernel", out);
    auto reduce = [&](int which, std::string name, uint32_t mask) {
        Words shared(SHARED_WORDS, 1, mask), initial(SHARED_WORDS, 2, mask);
        CHECK(cudaMemcpy(out.device, initial.device, 4 * out.values.size(), cudaMemcpyDeviceToDevice));
        launch(bulk_reduce, 1, 32, sizeof(Shared), shared.device, which, out.device);
        conclude("bulk " + name, out);
    };
#define RUN(number, name) reduce(number, name, number == 3 ? 0xBFFFFFFF : ~0u);
    BULK_REDUCTIONS(RUN)
    reduce(2, "add.f32 of tiny values", 0x80FFFFFF);
    BOTH(c.steps[0] = 2)
}
