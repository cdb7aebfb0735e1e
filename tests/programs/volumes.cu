// Surfaces, and 3D and layered textures. volumes.txt holds what a real H100 printed with no argument, then with `fault`.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define SHOW(call) printf("%s: %s\n", #call, cudaGetErrorName((call, cudaGetLastError())))

constexpr int WIDTH = 6, HEIGHT = 5, DEPTH = 4, SAMPLES = 4096;
__device__ uint4 results[SAMPLES];

__host__ __device__ unsigned mixed(unsigned x) { return x *= 0x9E3779B1, x ^= x >> 15, x *= 0x85EBCA6B, x ^ x >> 13; }
// From a little below 0 to a little above `extent`.
__device__ float along(int axis, float extent) {
    return __fmul_rn(extent, int(mixed(3 * (blockIdx.x * blockDim.x + threadIdx.x) + axis) % 6144 - 1024) / 4096.0f);
}

enum Shape { VOLUME, LAYERS, STRIPS, PLANE, LINE };

__global__ void sample(cudaTextureObject_t texture, Shape shape, bool normalised) {
    float x = along(0, normalised ? 1 : WIDTH), y = along(1, normalised ? 1 : HEIGHT), z = along(2, normalised ? 1 : DEPTH);
    int layer = threadIdx.x % (DEPTH + 3) - 1;
    float4 texel = shape == VOLUME ? tex3D<float4>(texture, x, y, z)
                 : shape == LAYERS ? tex2DLayered<float4>(texture, x, y, layer) : tex1DLayered<float4>(texture, x, layer);
    results[blockIdx.x * blockDim.x + threadIdx.x] = *(uint4 *)&texel;
}

// Each thread has a place of its own, and those at the rim are outside.
template <class T, cudaSurfaceBoundaryMode mode> __global__ void paint(cudaSurfaceObject_t surface, Shape shape, bool writes) {
    int x = (int(threadIdx.x) - 1) * int(sizeof(T)), y = threadIdx.y - 1, z = threadIdx.z - 1;
    unsigned number = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    uint4 bits = {mixed(number), number, ~number, 7};
    T &value = *(T *)&bits;
    if (writes && (shape != PLANE || z == 0) && (shape != STRIPS || y == 0) && (shape != LINE || y == 0 && z == 0)) {
        if (shape == VOLUME) surf3Dwrite(value, surface, x, y, z, mode);
        if (shape == LAYERS && z >= 0 && z < DEPTH) surf2DLayeredwrite(value, surface, x, y, z, mode);
        if (shape == STRIPS && z >= 0 && z < DEPTH) surf1DLayeredwrite(value, surface, x, z, mode);
        if (shape == PLANE) surf2Dwrite(value, surface, x, y, mode);
        if (shape == LINE) surf1Dwrite(value, surface, x, mode);
    } else if (!writes) {
        if (shape == VOLUME) surf3Dread(&value, surface, x, y, z, mode);
        if (shape == LAYERS) surf2DLayeredread(&value, surface, x, y, z, mode);
        if (shape == STRIPS) surf1DLayeredread(&value, surface, x, z, mode);
        if (shape == PLANE) surf2Dread(&value, surface, x, y, mode);
        if (shape == LINE) surf1Dread(&value, surface, x, mode);
        results[number] = bits;
    }
}

void conclude(const char *title, int shape, int variant) {
    static unsigned words[4 * SAMPLES], sum, number;
    cudaError_t error = cudaMemcpyFromSymbol(words, results, sizeof words);
    sum = 0;
    for (unsigned word : words) sum = mixed(sum ^ word) + 1;
    printf("%08x %s %d, shape %d: %s\n", sum, title, variant, shape, cudaGetErrorName(error));
    if (const char *folder = getenv("DUMP")) {
        char name[256];
        snprintf(name, sizeof name, "%s/%u", folder, number++);
        FILE *file = fopen(name, "w");
        fwrite(words, sizeof words, 1, file), fclose(file);
    }
}

template <class T> cudaResourceDesc filled(Shape shape, T (*texel)(int)) {
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<T>();
    size_t height = shape == STRIPS || shape == LINE ? 0 : HEIGHT, depth = shape >= PLANE ? 0 : DEPTH;
    int flags = cudaArraySurfaceLoadStore | (shape == LAYERS || shape == STRIPS ? cudaArrayLayered : 0);
    cudaMalloc3DArray(&resource.res.array.array, &format, {WIDTH, height, depth}, flags);
    std::vector<T> texels;
    for (int i = 0; i < WIDTH * HEIGHT * DEPTH; i++) texels.push_back(texel(i));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = {texels.data(), WIDTH * sizeof(T), WIDTH, HEIGHT}, copy.dstArray = resource.res.array.array;
    copy.extent = {WIDTH, height ? height : 1, depth ? depth : 1}, copy.kind = cudaMemcpyHostToDevice;
    cudaMemcpy3D(&copy);
    return resource;
}

template <class T> void textures(const char *title, cudaTextureReadMode reads, T (*texel)(int)) {
    for (Shape shape : {VOLUME, LAYERS, STRIPS}) {
        cudaResourceDesc resource = filled(shape, texel);
        for (int variant = 0; variant < 4; variant++) {
            cudaTextureDesc sampler = {};
            cudaTextureObject_t texture;
            for (int axis = 0; axis < 3; axis++) sampler.addressMode[axis] = cudaTextureAddressMode(variant == 1 ? 1 : (variant + axis) % 4);
            sampler.filterMode = cudaTextureFilterMode(variant > 0), sampler.normalizedCoords = variant != 1, sampler.readMode = reads;
            cudaCreateTextureObject(&texture, &resource, &sampler, nullptr);
            sample<<<SAMPLES / 128, 128>>>(texture, shape, sampler.normalizedCoords), conclude(title, shape, variant);
        }
    }
}

template <class T> void surfaces(const char *title, bool faults = false) {
    for (Shape shape : {VOLUME, LAYERS, STRIPS, PLANE, LINE}) {
        cudaResourceDesc resource = filled<T>(shape, [](int) { return T{}; });
        cudaSurfaceObject_t surface;
        dim3 block(WIDTH + 2, HEIGHT + 2, DEPTH + 2);
        cudaCreateSurfaceObject(&surface, &resource);
        if (faults) return paint<T, cudaBoundaryModeTrap><<<1, block>>>(surface, shape, false), conclude(title, shape, 2);
        paint<T, cudaBoundaryModeZero><<<1, block>>>(surface, shape, true);
        paint<T, cudaBoundaryModeZero><<<1, block>>>(surface, shape, false), conclude(title, shape, 0);
        paint<T, cudaBoundaryModeClamp><<<1, block>>>(surface, shape, false), conclude(title, shape, 1);
        cudaDestroySurfaceObject(surface), cudaFreeArray(resource.res.array.array);
    }
}

int main(int count, char **) {
    if (count > 1) return surfaces<int>("outside", true), 0;
    // The eight corners of any cell have a channel each, in one texture or the other. So these show the weights.
    static auto corner = [](int i, int half) {
        int place = i % WIDTH % 2 + i / WIDTH % HEIGHT % 2 * 2, on = i / (WIDTH * HEIGHT) % 2 == half;
        return float4{1.f * on * (place == 0), 1.f * on * (place == 1), 1.f * on * (place == 2), 1.f * on * (place == 3)};
    };
    textures<float4>("even slices", cudaReadModeElementType, [](int i) { return corner(i, 0); });
    textures<float4>("odd slices", cudaReadModeElementType, [](int i) { return corner(i, 1); });
    textures<float>("floats", cudaReadModeElementType, [](int i) { return int(mixed(i + 1)) / float(1 << i % 13); });
    textures<uchar2>("bytes", cudaReadModeNormalizedFloat, [](int i) { return make_uchar2(mixed(i + 1), i); });
    surfaces<unsigned char>("bytes"), surfaces<short>("halves"), surfaces<float>("words"), surfaces<int2>("pairs"), surfaces<uint4>("fours");

    cudaChannelFormatDesc single = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaSurfaceObject_t surface;
    cudaArray_t &array = resource.res.array.array;
    SHOW(cudaMalloc3DArray(&array, &single, {4, 0, 4})), SHOW(cudaMalloc3DArray(&array, &single, {4, 4, 0}, cudaArrayLayered));
    SHOW(cudaMalloc3DArray(&array, &single, {4, 4, 40000})), SHOW(cudaMalloc3DArray(&array, &single, {4, 4, 2049}, cudaArrayLayered));
    SHOW(cudaMalloc3DArray(&array, &single, {4, 4, 4})), SHOW(cudaCreateSurfaceObject(&surface, &resource));
    resource.resType = cudaResourceTypeLinear, SHOW(cudaCreateSurfaceObject(&surface, &resource)), SHOW(cudaDestroySurfaceObject(0));
    cudaDeviceProp card;
    cudaGetDeviceProperties(&card, 0);
    for (int *limit : {card.maxTexture3D, card.maxTexture2DLayered, card.maxSurface3D, card.maxSurface2DLayered})
        printf("%d by %d by %d\n", limit[0], limit[1], limit[2]);
    for (int *limit : {card.maxTexture1DLayered, card.maxSurface2D, card.maxSurface1DLayered}) printf("%d by %d\n", limit[0], limit[1]);
    printf("%d\n", card.maxSurface1D);
}
