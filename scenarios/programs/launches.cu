// What it costs to launch from a stream, from a graph and from a kernel, and to use the device's heap. Build it with -rdc=true -lcudadevrt.
#include <algorithm>
#include <cstdio>
#include <functional>

constexpr int CHAIN = 64, RUNS = 15;

__global__ void empty() {}
// Keeps the stream busy, so that the host's own time stays out.
__global__ void delay(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}
__global__ void nest(int depth) {
    if (depth) nest<<<1, 1>>>(depth - 1);
}
__global__ void spawn(int children, cudaStream_t stream, long long *cycles) {
    long long start = clock64();
    for (int i = 0; i < children; i++) empty<<<1, 1, 0, stream>>>();
    *cycles = (clock64() - start) / children;
}
__global__ void use_heap(long long *cycles) {
    void *volatile blocks[8];
    long long start = clock64();
    for (auto &block : blocks) block = malloc(64);
    long long middle = clock64();
    for (auto &block : blocks) free(block);
    cycles[0] = (middle - start) / 8, cycles[1] = (clock64() - middle) / 8;
}

cudaStream_t stream;

float nanoseconds(std::function<void()> work) {
    cudaEvent_t start, end;
    cudaEventCreate(&start), cudaEventCreate(&end);
    float times[RUNS];
    for (float &time : times) {
        delay<<<1, 1, 0, stream>>>(1'000'000);
        cudaEventRecord(start, stream), work(), cudaEventRecord(end, stream);
        cudaEventSynchronize(end), cudaEventElapsedTime(&time, start, end);
    }
    std::sort(times, times + RUNS);
    return times[RUNS / 2] * 1e6f;
}

void chain(int length) {
    for (int i = 0; i < length; i++) empty<<<1, 1, 0, stream>>>();
}

int main() {
    cudaStreamCreate(&stream);
    printf("Nanoseconds between two events: %.0f\n", nanoseconds([] {}));
    for (int length : {1, 2, 8, CHAIN}) {
        cudaGraph_t graph;
        cudaGraphExec_t runnable;
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), chain(length), cudaStreamEndCapture(stream, &graph);
        cudaGraphInstantiate(&runnable, graph, 0);
        printf("%2d kernels: in a stream %.0f", length, nanoseconds([&] { chain(length); }));
        for (int times : {1, 4}) printf(", in %d graphs %.0f", times, nanoseconds([&] {
            for (int i = 0; i < times; i++) cudaGraphLaunch(runnable, stream);
        }));
        puts("");
    }
    for (int depth : {0, 1, 2, 9}) printf("kernels nested %d deep: %.0f\n", depth, nanoseconds([&] { nest<<<1, 1, 0, stream>>>(depth); }));
    long long *spent, host[2];
    cudaMalloc(&spent, 16);
    for (int children : {1, 9, 33}) {
        float time = nanoseconds([&] { spawn<<<1, 1, 0, stream>>>(children, 0, spent); });
        cudaMemcpy(host, spent, 8, cudaMemcpyDeviceToHost);
        printf("%2d children in turn: %.0f, and %lld cycles to launch each\n", children, time, host[0]);
    }
    for (int threads : {1, 32, 256}) {
        for (int pass = 0; pass < 2; pass++) use_heap<<<1, threads>>>(spent);
        cudaMemcpy(host, spent, 16, cudaMemcpyDeviceToHost);
        printf("%3d threads: %lld cycles to allocate, %lld to free\n", threads, host[0], host[1]);
    }
}
