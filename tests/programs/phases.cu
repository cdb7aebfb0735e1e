// Programs to sample and to capture. The argument chooses one, and each prints a checksum of what it computed.
#include <cooperative_groups.h>
#include <cstdio>
#include <string>
#include <vector>

constexpr int COUNT = 1 << 14;

// Its work depends on memory alone: neither its grid nor its arguments tell.
__global__ void churn(unsigned *values, const int *rounds) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x, value = values[index];
    for (int round = 0; round < *rounds; round++) value = value * 747796405u + (value >> 7) + index;
    values[index] = value;
}

__global__ void blend(unsigned *to, const unsigned *from, int count) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) to[index] += from[(index + 1031) % count] ^ from[index];
}

// Later blocks do more.
__global__ void ramp(unsigned *values) {
    unsigned value = blockIdx.x + threadIdx.x;
    for (unsigned round = 0; round < 150 + blockIdx.x / 16; round++) value = value * 747796405u + (value >> 7);
    if (blockIdx.x % 64 == 0) values[blockIdx.x / 64 * blockDim.x + threadIdx.x] = value;
    atomicAdd(values + COUNT + threadIdx.x, value);
}

// Its results depend on the order of its blocks in each way that there is.
__global__ void race(unsigned *values, unsigned char *bytes, float *sum, int every) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x, value = values[index];
    for (int round = 0; round < 40; round++) value = value * 747796405u + (value >> 7) + index;
    if (blockIdx.x % 5 == 4) value += values[index - blockDim.x];
    if (blockIdx.x % every == every - 1) value += atomicAdd(values + COUNT, 1) + unsigned(*sum);
    values[index] = value;
    __syncthreads();
    bytes[threadIdx.x * 3 + blockIdx.x % 7] = values[index ^ 1];
    atomicAdd(sum, value % 1000 / 7.0f);
}

struct Job {
    char tag;
    unsigned **rows;
    short scale;
};
__constant__ unsigned weights[4];
__device__ unsigned bias[2] = {3, 4};

// Reaches its data in each way that there is.
__global__ void gather(Job job, cudaTextureObject_t texture, unsigned *out) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    out[index] = job.rows[index % 2][index] * weights[index % 4] * job.scale + bias[index % 2] + job.tag
               + tex2D<unsigned>(texture, index % 64, index / 64);
}

__global__ void rotate(unsigned *values) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x, value = values[(index + 77) % (gridDim.x * blockDim.x)];
    cooperative_groups::this_grid().sync();
    values[index] = value;
}

__global__ void hoard(unsigned *values) {
    void *block = malloc(16);
    values[0] += block != nullptr;
    free(block);
}

template <class T> T *on_device(size_t count) {
    T *start;
    cudaMalloc(&start, count * sizeof(T));
    return start;
}

cudaTextureObject_t texture_of(const unsigned *texels) {
    cudaResourceDesc resource{cudaResourceTypeArray};
    cudaTextureDesc sampler{};
    cudaTextureObject_t texture;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<unsigned>();
    cudaMallocArray(&resource.res.array.array, &format, 64, 64);
    cudaMemcpy2DToArray(resource.res.array.array, 0, 0, texels, 256, 256, 64, cudaMemcpyHostToDevice);
    cudaCreateTextureObject(&texture, &resource, &sampler, nullptr);
    return texture;
}

int main(int, char **arguments) {
    std::string program = arguments[1];
    std::vector<unsigned> host(2 * COUNT);
    for (int index = 0; index < 2 * COUNT; index++) host[index] = index * 2654435761u;
    unsigned *values = on_device<unsigned>(2 * COUNT), *other = on_device<unsigned>(COUNT);
    int *rounds = on_device<int>(1);
    cudaMemcpy(values, host.data(), 8 * COUNT, cudaMemcpyHostToDevice);
    cudaEvent_t start, end;
    cudaEventCreate(&start), cudaEventCreate(&end), cudaEventRecord(start);

    for (int step = 0; program == "loop" && step < 200; step++) {
        int now = step % 10 == 7 ? 200 : 5;
        cudaMemcpyAsync(rounds, &now, 4, cudaMemcpyHostToDevice);
        churn<<<COUNT / 256, 256>>>(values, rounds);
        blend<<<(COUNT - 64 * step + 255) / 256, 256>>>(other, values, COUNT - 64 * step);
    }
    if (program == "huge") ramp<<<4096, 256>>>(values);
    for (int every = 1000; program == "race" && every > 10; every /= 7) {
        race<<<COUNT / 64, 64>>>(values, (unsigned char *)other, (float *)values + COUNT + 1, every);
        blend<<<COUNT / 256, 256>>>(other, values, COUNT);
    }
    if (program == "reach") {
        unsigned *far = on_device<unsigned>(64 << 20), *rows[] = {values, far + (32 << 20)}, given[] = {5, 6, 7, 8};
        Job job{'a', on_device<unsigned *>(2), -3};
        cudaMemcpy(job.rows, rows, sizeof rows, cudaMemcpyHostToDevice);
        cudaMemset(far, 1, 256 << 20);
        cudaMemcpyToSymbol(weights, given, sizeof given), cudaMemcpyToSymbol(bias, given, 4);
        blend<<<COUNT / 256, 256>>>(other, values, COUNT);
        texture_of(host.data() + 1);
        cudaFuncSetAttribute(gather, cudaFuncAttributePreferredSharedMemoryCarveout, 100);
        gather<<<16, 256>>>(job, texture_of(host.data()), other + 256);
        void *rotated[] = {&other};
        cudaLaunchCooperativeKernel((void *)rotate, 8, 128, rotated);
        hoard<<<1, 1>>>(other);
    }

    float milliseconds;
    cudaEventRecord(end), cudaEventSynchronize(end), cudaEventElapsedTime(&milliseconds, start, end);
    unsigned checksum = 0;
    for (unsigned *array : {other, values}) {
        cudaMemcpy(host.data(), array, 4 * (array == other ? COUNT : 2 * COUNT), cudaMemcpyDeviceToHost);
        for (unsigned value : host) checksum = checksum * 31 + value;
    }
    printf("%08x %f\n", checksum, milliseconds);
    return cudaGetLastError();
}
