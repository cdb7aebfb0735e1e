// Prints what the driver API answers. driver.txt holds what a real H100 printed with no argument, then with `fault`.
#include <cstdio>
#include <cstring>
#include <cuda.h>
#include <dlfcn.h>
#include <initializer_list>

static const char *name_of(CUresult code) {
    const char *name = "?";
    cuGetErrorName(code, &name);
    return name;
}
#define SHOW(call) printf("%s: %s\n", #call, name_of(call))
#define VALUE(value) printf("%s = %lld\n", #value, (long long)(value))

#define HEADER ".version 8.0\n.target sm_90\n.address_size 64\n"
const char ADD[] = HEADER R"(
.visible .global .u32 bias = 5;
.visible .const .align 4 .b8 table[12];
.visible .entry add(.param .u32 amount, .param .u64 data) .maxntid 128, 1, 1 {
    .reg .b32 r<4>; .reg .b64 a<2>;
    ld.param.u32 r0, [amount]; ld.param.u64 a0, [data]; mov.u32 r1, %tid.x; mad.wide.u32 a0, r1, 4, a0;
    ld.global.u32 r2, [bias]; add.u32 r0, r0, r2; red.global.add.u32 [a0], r0;
}
.visible .entry idle() { ret; })";
const char CALLER[] = HEADER R"(
.extern .func (.param .u32 result) triple(.param .u32 x);
.visible .entry apply(.param .u64 data) {
    .reg .b32 r; .reg .b64 a; .param .u32 x; .param .u32 y;
    ld.param.u64 a, [data]; ld.global.u32 r, [a]; st.param.u32 [x], r; call (y), triple, (x); ld.param.u32 r, [y]; st.global.u32 [a], r;
})";
const char CALLEE[] = HEADER R"(
.visible .func (.param .u32 result) triple(.param .u32 x) {
    .reg .b32 r; ld.param.u32 r, [x]; mul.lo.u32 r, r, 3; st.param.u32 [result], r; ret;
})";

extern "C" __global__ void negate(int *data) { data[threadIdx.x] = -data[threadIdx.x]; }

CUcontext primary;
CUdeviceptr data;

static int word_at(CUdeviceptr address) {
    int value = -1;
    cuMemcpyDtoH(&value, address, 4);
    return value;
}
static CUresult launch(CUfunction function, void **arguments, int threads = 32, int shared = 0, CUstream stream = 0) {
    return cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, shared, stream, arguments, nullptr);
}
static CUresult add(CUfunction function, int amount, int threads = 32, int shared = 0, CUstream stream = 0) {
    void *arguments[] = {&amount, &data};
    return launch(function, arguments, threads, shared, stream);
}

static void devices() {
    int value, active;
    unsigned flags;
    CUdevice device;
    CUcontext current, own;
    const char *text;
    SHOW(cuDeviceGetCount(&value)), SHOW(cuCtxGetCurrent(&current)), SHOW(cuMemAlloc(&data, 4)), SHOW(cuDriverGetVersion(&value));
    SHOW(cuInit(1)), SHOW(cuInit(0));
    SHOW(cuDeviceGet(&device, 9)), SHOW(cuDeviceGet(&device, 0));
    SHOW(cuDeviceGetAttribute(&value, (CUdevice_attribute)9999, 0)), SHOW(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 9));
    for (int attribute : {1, 8, 16, 75, 76, 97, 102, 115, 120, 127}) VALUE((cuDeviceGetAttribute(&value, (CUdevice_attribute)attribute, 0), value));
    SHOW(cuMemAlloc(&data, 4)), SHOW(cuCtxSynchronize()), SHOW(cuCtxGetDevice(&device)), SHOW(cuCtxPopCurrent(&current));
    SHOW(cuCtxGetCurrent(&current)), VALUE(current);
    SHOW(cuDevicePrimaryCtxGetState(0, &flags, &active)), VALUE(active), SHOW(cuDevicePrimaryCtxRelease(0));
    SHOW(cuDevicePrimaryCtxRetain(&primary, 0));
    SHOW(cuDevicePrimaryCtxGetState(0, &flags, &active)), VALUE(active), VALUE((cuCtxGetCurrent(&current), current));
    SHOW(cuCtxSetCurrent(primary)), SHOW(cuCtxGetDevice(&device)), SHOW(cuCtxGetApiVersion(primary, &flags)), VALUE(flags);
    SHOW(cuCtxCreate(&own, nullptr, 0, 0)), VALUE((cuCtxGetCurrent(&current), current == own));
    SHOW(cuCtxPopCurrent(&current)), VALUE(current == own), VALUE((cuCtxGetCurrent(&current), current == primary));
    SHOW(cuCtxPushCurrent(own)), SHOW(cuCtxDestroy(own)), VALUE((cuCtxGetCurrent(&current), current == primary));
    size_t limit;
    SHOW(cuCtxGetLimit(&limit, CU_LIMIT_MALLOC_HEAP_SIZE)), VALUE(limit);
    SHOW(cuCtxGetStreamPriorityRange(&value, &active)), VALUE(value), VALUE(active);
    SHOW(cuGetErrorString((CUresult)12345, &text)), VALUE(text);
    for (int code : {0, 1, 2, 3, 100, 101, 200, 201, 209, 218, 301, 400, 401, 500, 600, 700, 701, 709, 710, 712, 713, 715, 716, 719, 720, 800, 801,
                     900, 901, 902, 903, 904, 905, 906, 907, 908, 910, 912, 999})
        cuGetErrorString((CUresult)code, &text), printf("%d %s: %s\n", code, name_of((CUresult)code), text);
}

static void entry_points() {
    auto find = [](const char *name, int version, int flags, const char *expected) {
        void *function = &data;
        CUdriverProcAddressQueryResult status;
        CUresult code = cuGetProcAddress(name, &function, version, flags, &status);
        printf("%s at %d, flags %d: %s, status %d, %s\n", name, version, flags, name_of(code), status,
               !function ? "null" : function == dlsym(RTLD_DEFAULT, expected) ? expected : "another");
    };
    find("cuMemAlloc", 12000, 0, "cuMemAlloc_v2"), find("cuMemAlloc_v2", 12000, 0, ""), find("cuNothing", 12000, 0, "");
    find("cuMemcpyHtoD", 12000, 2, "cuMemcpyHtoD_v2_ptds"), find("cuLaunchKernel", 12000, 2, "cuLaunchKernel_ptsz");
    find("cuLaunchKernel", 12000, 1, "cuLaunchKernel"), find("cuMemFree", 12000, 2, "cuMemFree_v2");
    find("cuTensorMapEncodeTiled", 11080, 0, ""), find("cuTensorMapEncodeTiled", 12000, 0, "cuTensorMapEncodeTiled");
    find("cuCtxCreate", 3020, 0, "cuCtxCreate_v2"), find("cuCtxCreate", 12000, 0, "cuCtxCreate_v3"), find("cuCtxCreate", 12050, 0, "cuCtxCreate_v4");
    find("cuGetProcAddress", 11030, 0, "cuGetProcAddress"), find("cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2");
    find("cuCtxSynchronize", 13000, 0, "cuCtxSynchronize_v2"), find("cuInit", 99000, 0, "cuInit");
}

static void memory() {
    int host[64] = {3, 4}, *pinned, value;
    size_t pitch, bytes;
    CUdeviceptr other, base;
    SHOW(cuMemAlloc(&other, 0)), SHOW(cuMemAlloc(&other, 1ull << 50)), SHOW(cuMemAlloc(&data, 1024));
    SHOW(cuMemFree(0)), SHOW(cuMemFree(data + 4));
    SHOW(cuMemGetAddressRange(&base, &bytes, data + 100)), VALUE(base == data), VALUE(bytes), SHOW(cuMemGetAddressRange(&base, &bytes, 64));
    SHOW(cuMemsetD32(data, 0x01020304, 256)), VALUE(word_at(data + 1020)), SHOW(cuMemsetD32(data + 2, 0, 1)), SHOW(cuMemsetD32(data, 0, 1 << 28));
    SHOW(cuMemsetD16Async(data + 2, 7, 2, 0)), VALUE(word_at(data)), VALUE(word_at(data + 4)), SHOW(cuMemsetD8(data, 1, 3)), VALUE(word_at(data));
    SHOW(cuMemcpyHtoD(data, host, 8)), SHOW(cuMemcpyDtoD(data + 8, data + 4, 4)), SHOW(cuMemcpy(data, data + 8, 4)), VALUE(word_at(data));
    SHOW(cuMemcpyHtoD(64, host, 8)), SHOW(cuMemcpyDtoH(host, 64, 8));
    SHOW(cuMemAllocPitch(&other, &pitch, 40, 4, 4)), VALUE(pitch), SHOW(cuMemAllocPitch(&base, &bytes, 40, 4, 3));
    SHOW(cuMemsetD2D32(other, pitch, 9, 10, 4));
    CUDA_MEMCPY2D rows = {};
    rows.srcMemoryType = CU_MEMORYTYPE_HOST, rows.srcHost = host, rows.srcPitch = 4, rows.WidthInBytes = 4, rows.Height = 2;
    rows.dstMemoryType = CU_MEMORYTYPE_DEVICE, rows.dstDevice = other, rows.dstPitch = pitch, rows.dstXInBytes = 8, rows.dstY = 1;
    SHOW(cuMemcpy2D(&rows)), VALUE(word_at(other + 2 * pitch + 8)), VALUE(word_at(other + 2 * pitch + 12)), SHOW(cuMemFree(other));
    SHOW(cuMemHostAlloc((void **)&pinned, 64, CU_MEMHOSTALLOC_DEVICEMAP)), SHOW(cuMemHostGetDevicePointer(&other, pinned, 0));
    VALUE(other == CUdeviceptr(pinned));
    CUdeviceptr managed;
    SHOW(cuMemAllocManaged(&managed, 64, CU_MEM_ATTACH_GLOBAL));
    for (CUdeviceptr pointer : {data + 8, other, managed, CUdeviceptr(host)}) {
        CUpointer_attribute all[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
                                     CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_CONTEXT,
                                     CU_POINTER_ATTRIBUTE_RANGE_SIZE};
        CUdeviceptr answers[7] = {};
        void *places[7];
        for (int i = 0; i < 7; i++) places[i] = answers + i;
        SHOW(cuPointerGetAttributes(7, all, places, pointer));
        printf("type %d, device %d, host %d, managed %d, ordinal %d, context %d, bytes %d\n", int(answers[0]), answers[1] == pointer,
               answers[2] == pointer, int(answers[3]), int(answers[4]), answers[5] == CUdeviceptr(primary), int(answers[6]));
        for (int i = 0; i < 4; i++) printf("%s ", name_of(cuPointerGetAttribute(&base, all[i], pointer)));
        puts("");
    }
    SHOW(cuMemFreeHost(pinned)), SHOW(cuMemFreeHost(host)), SHOW(cuMemFree(managed));

    CUmemoryPool pool;
    CUmemPoolProps kind = {CU_MEM_ALLOCATION_TYPE_PINNED};
    cuuint64_t amount = 1 << 20;
    kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    SHOW(cuMemPoolCreate(&pool, &kind)), SHOW(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &amount));
    VALUE((amount = 0, cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &amount), amount));
    SHOW(cuMemAllocFromPoolAsync(&other, 4096, pool, 0)), VALUE((cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &amount), amount));
    SHOW(cuMemFreeAsync(other, 0)), cuCtxSynchronize(), VALUE((cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &amount), amount));
    VALUE((cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &amount), amount));
    VALUE((cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC, &value), value));
    SHOW(cuMemPoolDestroy(pool)), SHOW(cuDeviceGetDefaultMemPool(&pool, 0)), SHOW(cuMemPoolDestroy(pool));
}

static void virtual_ranges() {
    CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED};
    kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle first, second;
    CUdeviceptr range;
    size_t unit;
    unsigned long long flags;
    SHOW(cuMemGetAllocationGranularity(&unit, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM)), VALUE(unit);
    SHOW(cuMemCreate(&first, 4096, &kind, 0)), SHOW(cuMemCreate(&first, unit, &kind, 0)), SHOW(cuMemCreate(&second, 2 * unit, &kind, 0));
    SHOW(cuMemAddressReserve(&range, 100, 0, 0, 0)), SHOW(cuMemAddressReserve(&range, 8 * unit, 0, 0, 0)), VALUE(range % unit);
    SHOW(cuMemsetD8(range, 1, 4));
    SHOW(cuMemMap(range, unit, 0, first, 0)), SHOW(cuMemMap(range, 2 * unit, 0, second, 0)), SHOW(cuMemMap(range + 4096, unit, 0, first, 0));
    SHOW(cuMemMap(range + unit, 2 * unit, 0, second, 0)), SHOW(cuMemGetAccess(&flags, &kind.location, range)), VALUE(flags);
    SHOW(cuMemSetAccess(range, 4 * unit, &access, 1)), SHOW(cuMemSetAccess(range, 3 * unit, &access, 1));
    SHOW(cuMemGetAccess(&flags, &kind.location, range)), VALUE(flags);
    SHOW(cuMemsetD32(range + unit - 64, 11, 32)), negate<<<1, 32>>>((int *)(range + unit - 64));
    VALUE(word_at(range + unit - 4)), VALUE(word_at(range + unit));
    SHOW(cuMemAddressFree(range, 8 * unit));
    SHOW(cuMemUnmap(range, unit)), SHOW(cuMemMap(range + 5 * unit, unit, 0, first, 0)), SHOW(cuMemSetAccess(range + 5 * unit, unit, &access, 1));
    SHOW(cuMemRelease(first)), VALUE(word_at(range + 6 * unit - 4)), VALUE(word_at(range + unit - 4));
    SHOW(cuMemUnmap(range + unit, unit)), SHOW(cuMemUnmap(range + unit, 2 * unit)), SHOW(cuMemUnmap(range + 5 * unit, unit));
    SHOW(cuMemRelease(second)), SHOW(cuMemAddressFree(range, 8 * unit));
}

static void modules() {
    CUmodule module, other;
    CUfunction function, again;
    CUdeviceptr bias;
    size_t bytes, offset;
    int value, threads;
    const char *name;
    char log[256] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    SHOW(cuModuleLoadData(&module, "neither code nor text, and long enough for any header that one may look for in it"));
    SHOW(cuModuleLoadDataEx(&module, HEADER ".entry bad() { frobnicate; }", 2, options, values)), VALUE(strlen(log) > 0);
    SHOW(cuModuleLoadData(&module, CALLER)), SHOW(cuModuleLoad(&module, "no such file")), SHOW(cuModuleLoadData(&module, ADD));
    SHOW(cuModuleGetFunction(&function, module, "subtract")), SHOW(cuModuleGetFunction(&function, module, "add"));
    VALUE((cuModuleGetFunction(&again, module, "add"), again == function)), VALUE((cuFuncGetModule(&other, function), other == module));
    VALUE((cuModuleGetFunctionCount((unsigned *)&value, module), value)), cuFuncGetName(&name, function), puts(name);
    SHOW(cuModuleGetGlobal(&bias, &bytes, module, "nothing")), SHOW(cuModuleGetGlobal(nullptr, &bytes, module, "table")), VALUE(bytes);
    SHOW(cuModuleGetGlobal(&bias, nullptr, module, "bias")), VALUE(word_at(bias));
    for (int attribute : {0, 1, 2, 3, 5, 6, 7, 8, 9, 10, 11, 14, 15})
        printf("attribute %d = %d\n", attribute, (cuFuncGetAttribute(&value, (CUfunction_attribute)attribute, function), value));
    SHOW(cuFuncGetAttribute(&value, (CUfunction_attribute)99, function)), SHOW(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS, 9));
    SHOW(cuFuncGetParamInfo(function, 1, &offset, &bytes)), VALUE(offset), VALUE(bytes), SHOW(cuFuncGetParamInfo(function, 2, &offset, &bytes));
    SHOW(cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, function, 96, 20000)), VALUE(value);
    SHOW(cuOccupancyMaxPotentialBlockSize(&value, &threads, function, nullptr, 0, 0)), VALUE(value), VALUE(threads);
    cuMemsetD32(data, 0, 256);
    SHOW(add(function, 10)), VALUE(word_at(data));
    SHOW(add(function, 1, 0)), SHOW(add(function, 1, 256)), SHOW(add(function, 1, 2048)), SHOW(add(function, 1, 32, 60000)), SHOW(add(nullptr, 1));
    SHOW(launch(function, nullptr));
    SHOW(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000)), SHOW(add(function, 1, 32, 60000));
    struct { int amount; CUdeviceptr data; } packed = {100, data};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &(bytes = sizeof packed), CU_LAUNCH_PARAM_END};
    void *arguments[] = {&packed.amount, &data};
    SHOW(cuLaunchKernel(function, 2, 1, 1, 1, 1, 1, 0, 0, nullptr, extra)), SHOW(cuLaunchKernel(function, 2, 1, 1, 1, 1, 1, 0, 0, arguments, extra));
    CUlaunchAttribute cluster = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    cluster.value.clusterDim = {2, 1, 1};
    CUlaunchConfig config = {4, 1, 1, 1, 1, 1, 0, 0, &cluster, 1};
    SHOW(cuLaunchKernelEx(&config, function, arguments, nullptr)), SHOW(cuLaunchCooperativeKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, arguments));
    VALUE(word_at(data)), SHOW(cuModuleUnload(module));

    CUlibrary library;
    CUkernel kernel;
    SHOW(cuLibraryLoadData(&library, ADD, nullptr, nullptr, 0, nullptr, nullptr, 0));
    SHOW(cuLibraryGetKernel(&kernel, library, "subtract")), SHOW(cuLibraryGetKernel(&kernel, library, "add"));
    VALUE((cuKernelGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel, 0), value));
    SHOW(cuLibraryGetGlobal(&bias, &bytes, library, "bias")), cuMemsetD32(bias, 1000, 1);
    SHOW(cuKernelGetFunction(&function, kernel)), SHOW(add(function, 0)), SHOW(add((CUfunction)kernel, 0)), VALUE(word_at(data));
    SHOW(cuLibraryGetModule(&module, library)), SHOW(cuLibraryUnload(library));

    CUlinkState linker;
    void *cubin;
    cuLinkCreate(0, nullptr, nullptr, &linker);
    SHOW(cuLinkAddData(linker, CU_JIT_INPUT_PTX, (void *)CALLER, sizeof CALLER, "caller", 0, nullptr, nullptr));
    SHOW(cuLinkComplete(linker, &cubin, &bytes)), SHOW(cuLinkDestroy(linker));
    cuLinkCreate(0, nullptr, nullptr, &linker);
    SHOW(cuLinkAddData(linker, CU_JIT_INPUT_PTX, (void *)"nonsense", 9, "bad", 0, nullptr, nullptr));
    SHOW(cuLinkAddFile(linker, CU_JIT_INPUT_PTX, "no such file", 0, nullptr, nullptr)), cuLinkDestroy(linker);
    cuLinkCreate(0, nullptr, nullptr, &linker);
    for (const char *ptx : {CALLER, CALLEE}) cuLinkAddData(linker, CU_JIT_INPUT_PTX, (void *)ptx, strlen(ptx) + 1, nullptr, 0, nullptr, nullptr);
    SHOW(cuLinkComplete(linker, &cubin, &bytes)), SHOW(cuModuleLoadData(&module, cubin)), cuLinkDestroy(linker);
    cuModuleGetFunction(&function, module, "apply");
    SHOW(launch(function, arguments + 1, 1)), VALUE(word_at(data));

    VALUE(cudaGetFuncBySymbol(&function, (void *)negate)), SHOW(launch(function, arguments + 1)), VALUE(word_at(data));
    SHOW(cuMemFree(data + 4)), VALUE(cudaGetLastError());
}

static void streams() {
    CUstream stream;
    CUevent start, end;
    CUcontext context;
    unsigned flags;
    int priority, seen = 0;
    float time = -1;
    SHOW(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, -100)), SHOW(cuStreamGetFlags(stream, &flags)), VALUE(flags);
    SHOW(cuStreamGetPriority(stream, &priority)), VALUE(priority), VALUE((cuStreamGetCtx(stream, &context), context == primary));
    SHOW(cuEventCreate(&start, 0)), SHOW(cuEventCreate(&end, 0)), SHOW(cuEventElapsedTime(&time, start, end)), SHOW(cuEventQuery(end));
    SHOW(cuEventRecord(start, stream)), SHOW(cuMemsetD32Async(data, 21, 4, stream)), negate<<<1, 1, 0, stream>>>((int *)data);
    SHOW(cuLaunchHostFunc(stream, [](void *seen) { ++*(int *)seen; }, &seen)), SHOW(cuEventRecord(end, stream));
    SHOW(cuStreamWaitEvent(0, end, 0)), VALUE(word_at(data)), SHOW(cuStreamSynchronize(stream)), VALUE(seen), SHOW(cuStreamQuery(stream));
    SHOW(cuEventSynchronize(end)), SHOW(cuEventElapsedTime(&time, start, end)), VALUE(time > 0);
    SHOW(cuStreamWriteValue32(stream, data, 77, 0)), cuStreamSynchronize(stream), VALUE(word_at(data));
    SHOW(cuEventDestroy(start)), SHOW(cuStreamDestroy(stream)), SHOW(cuStreamDestroy(0));
}

int main(int count, char **) {
    if (count > 1) {
        negate<<<1, 1>>>(nullptr);
        SHOW(cuCtxSynchronize()), SHOW(cuMemAlloc(&data, 4)), SHOW(cuDeviceGetCount(&count)), SHOW(cuCtxGetCurrent(&primary));
        return 0;
    }
    setvbuf(stdout, nullptr, _IOLBF, 0);
    devices(), entry_points(), memory(), virtual_ranges(), modules(), streams();
}
