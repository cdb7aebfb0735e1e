// The device's heap, and kernels that launch kernels. children.txt holds what a real H100 printed. Build it with -rdc=true -lcudadevrt.
#include <cstdio>

#define SHOW(call) printf("%s: %s\n", #call, cudaGetErrorName((call, cudaGetLastError())))

struct Node {
    int value;
    Node *next;
};
__device__ Node *lists[64];
__device__ int answers[8];

__global__ void build(int length) {
    Node *&list = lists[blockIdx.x * 32 + threadIdx.x];
    for (int i = 0; i < length; i++) list = new Node{int(threadIdx.x) + i, list};
    atomicOr(&answers[1], size_t(list) % 16);
}
__global__ void consume() {
    for (Node *&list = lists[blockIdx.x * 32 + threadIdx.x]; Node *node = list; delete node) atomicAdd(answers, node->value), list = node->next;
}
__global__ void exhaust() {
    void *whole = malloc(64 << 20), *nothing = malloc(0);
    answers[0] = whole != nullptr, answers[1] = nothing != nullptr;
    free(nullptr), free(nothing);
    for (int i = 0; i < 40; i++) {
        char *part = (char *)malloc(1 << 20);
        answers[2] += part != nullptr;
        memset(part, i, 16), free(part);
    }
}

__global__ void append(int place, int digit) { answers[place] = answers[place] * 10 + digit; }
__global__ void count(int place) { atomicAdd(answers + place, 1); }
__global__ void descend(int depth) {
    atomicAdd(answers + 3, 1);
    if (depth) descend<<<1, 2>>>(depth - 1);
}
__global__ void parent() {
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(0, 9);
    for (int digit = 1; digit <= 3; digit++) append<<<1, 1>>>(0, digit);
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    append<<<1, 1, 0, stream>>>(1, 4), append<<<1, 1, 0, stream>>>(1, 5);
    cudaStreamDestroy(stream);
    count<<<dim3(3, 2), 40, 128, cudaStreamFireAndForget>>>(2);
    descend<<<1, 1>>>(3);
    answers[4] = cudaGetLastError();
    count<<<1, 2048>>>(2);
    answers[5] = cudaPeekAtLastError(), answers[6] = cudaGetLastError(), answers[7] = cudaGetLastError();
}

void print(const char *title) {
    int host[8], zeros[8] = {};
    printf("%s (%s):", title, cudaGetErrorName(cudaMemcpyFromSymbol(host, answers, sizeof host)));
    for (int answer : host) printf(" %d", answer);
    puts(""), cudaMemcpyToSymbol(answers, zeros, sizeof zeros);
}

int main() {
    size_t limit;
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
    cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize), printf("a heap of %zu\n", limit);
    cudaDeviceGetLimit(&limit, cudaLimitDevRuntimePendingLaunchCount), printf("%zu pending launches\n", limit);
    build<<<2, 32>>>(5), consume<<<2, 32>>>(), print("lists");
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
    exhaust<<<1, 1>>>(), print("too much, nothing, and reuse");
    parent<<<1, 1>>>(), append<<<1, 1>>>(0, 7), print("children");
}
