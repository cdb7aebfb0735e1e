// Which SMs' reads of the same lines reach the L2 as one. Run it under Nsight Compute, which counts the L2's sectors.
#include <functional>
#include <string>

#include "../hopper.cuh"

constexpr int SMS = 132, CHUNK = 16384, STAGES = 4, STEPS = 16, STREAM = CHUNK * STEPS;

struct Shared {
    uint8_t chunks[STAGES][CHUNK], padding[100 << 10];
    Barrier full[STAGES];
};
// By SM: the stream that it reads, if any, and by how many cycles it starts late.
struct Plan {
    int stream[SMS], delay[SMS];
};

DEVICE int sm_number() {
    int sm;
    asm("mov.u32 %0, %%smid;" : "=r"(sm));
    return sm;
}

__global__ void read_streams(const __grid_constant__ Plan plan, const uint8_t *memory, unsigned *arrived, int *cycles) {
    auto &s = dynamic_shared<Shared>();
    int sm = sm_number(), stream = plan.stream[sm];
    for (Barrier &full : s.full) full.init(1);
    fence_async();
    unsigned goal = (atomicAdd(arrived, 1) / SMS + 1) * SMS;
    while (atomicAdd(arrived, 0) < goal) {}
    if (stream < 0) return;
    for (uint32_t start = clock(); uint32_t(clock()) - start < plan.delay[sm];) {}
    uint32_t start = clock();
    for (int step = 0; step < STEPS + STAGES; step++) {
        Barrier &full = s.full[step % STAGES];
        if (step >= STAGES) full.wait(step / STAGES - 1);
        if (step >= STEPS) continue;
        full.arrive_expecting(CHUNK);
        bulk_load(s.chunks[step % STAGES], memory + stream * STREAM + step * CHUNK, CHUNK, full);
    }
    cycles[sm] = uint32_t(clock()) - start;
}

__global__ void fill(uint4 *memory, int count) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) memory[i] = {i * 0x9E3779B1u, i * 77u, ~i * 13u, i * 0x85EBCA6Bu};
}
__global__ void evict(const uint4 *memory, int count, int *sink) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        if (__ldcg(memory + i).x == 12345) *sink = 1;
}

__global__ void place(int *sms) {
    sms[blockIdx.y * gridDim.x + blockIdx.x] = sm_number();
    for (uint32_t start = clock(); uint32_t(clock()) - start < 20000;) {}
}

int main() {
    Output<uint8_t> memory(192 << 20, 0);
    Output<unsigned> arrived(1, 0);
    launch(fill, 528, 512, 0, (uint4 *)memory.device, 12 << 20);
    // Each case is launched cold, and then twice more.
    auto run = [&](std::string name, std::function<int(int)> stream, int delay = 0) {
        Plan plan;
        int readers = 0;
        for (int sm = 0; sm < SMS; sm++) plan.stream[sm] = stream(sm), plan.delay[sm] = sm ? delay : 0, readers += stream(sm) >= 0;
        launch(evict, 528, 512, 0, (const uint4 *)(memory.device + (64 << 20)), 8 << 20, (int *)memory.device);
        printf("%-40s %7d sectors, cycles", name.c_str(), readers * STREAM / 32);
        for (int pass = 0; pass < 3; pass++) {
            Output<int> cycles(SMS, 0);
            launch(read_streams, SMS, 1, sizeof(Shared), plan, (const uint8_t *)memory.device, arrived.device, cycles.device);
            cycles.fetch();
            long total = 0;
            for (int each : cycles.values) total += each;
            printf(" %6ld", total / readers);
        }
        printf("\n");
    };
    for (int other : {1, 16, 2, 4, 6, 8, 10, 12, 14})
        run("SMs 0 and " + std::to_string(other), [=](int sm) { return sm == 0 || sm == other ? 0 : -1; });
    for (int delay : {200, 400, 800})
        run("SMs 0 and 16, late by " + std::to_string(delay), [=](int sm) { return sm == 0 || sm == 16 ? 0 : -1; }, delay);
    run("one SM of each GPC", [](int sm) { return sm < 16 && sm % 2 == 0 ? 0 : -1; });
    run("eight SMs of one GPC", [](int sm) { return sm < 64 && sm % 16 < 2 ? 0 : -1; });
    run("all SMs", [](int) { return 0; });
    run("64 SMs, each its own", [](int sm) { return sm < 64 ? sm : -1; });
    run("64 SMs, by twos in a TPC", [](int sm) { return sm < 64 ? sm / 2 : -1; });
    run("64 SMs, by twos in a GPC", [](int sm) { return sm < 64 ? sm % 32 : -1; });
    run("64 SMs, by fours in a GPC", [](int sm) { return sm < 64 ? sm % 16 : -1; });
    run("64 SMs, by eights in a GPC", [](int sm) { return sm < 64 ? sm % 16 / 2 : -1; });
    run("64 SMs, by eights across GPCs", [](int sm) { return sm < 64 ? sm / 16 * 2 + sm % 2 : -1; });
    for (int streams : {66, 33, 16, 8})
        run("all SMs, in turn on " + std::to_string(streams) + " streams", [=](int sm) { return sm % streams; });
    for (int shared : {200 << 10, 100 << 10}) {
        Output<int> sms(288);
        for (int pass = 0; pass < 2; pass++) launch(place, dim3(16, 18), 256, shared, sms.device);
        sms.fetch();
        printf("\nThe SM of each block, with %d bytes of shared memory:\n", shared);
        for (int i = 0; i < 288; i++) printf("%.0f%s", sms[i], (i + 1) % 32 ? " " : "\n");
    }
}
