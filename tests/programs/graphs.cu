// Prints what the runtime answers about graphs. graphs.txt holds what a real H100 printed.
#include <cstdio>
#include <initializer_list>

#define SHOW(call) printf("%s: %s\n", #call, cudaGetErrorName((call, cudaGetLastError())))
#define VALUE(value) printf("%s = %lld\n", #value, (long long)(value))

// Appends a decimal digit, so that a word shows the order of the launches.
__global__ void append(int *word, int digit) { *word = *word * 10 + digit; }
__global__ void combine(int *words) { words[0] = words[0] * 1000 + words[1]; }

int *words, *pinned;
cudaStream_t stream, side;
cudaGraph_t graph;
cudaGraphExec_t runnable;

int run(int times = 1) {
    int word = -1;
    cudaMemset(words, 0, 8);
    while (times--) cudaGraphLaunch(runnable, stream);
    cudaStreamSynchronize(stream);
    cudaMemcpy(&word, words, 4, cudaMemcpyDeviceToHost);
    return word;
}

void describe(cudaGraph_t graph) {
    cudaGraphNode_t nodes[16];
    size_t count = 16, roots = 0, edges = 0;
    cudaGraphGetNodes(graph, nodes, &count), cudaGraphGetRootNodes(graph, nullptr, &roots);
    cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges);
    printf("%zu roots, %zu edges, nodes of types", roots, edges);
    for (size_t i = 0; i < count; i++) {
        cudaGraphNodeType type;
        cudaGraphNodeGetType(nodes[i], &type), printf(" %d", type);
    }
    puts("");
}

cudaStreamCaptureStatus status_of(cudaStream_t stream) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cudaStreamIsCapturing(stream, &status);
    return status;
}
#define BEGIN cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)

void captures() {
    cudaEvent_t fork, join;
    cudaEventCreate(&fork), cudaEventCreate(&join);
    SHOW(cudaStreamEndCapture(stream, &graph)), SHOW(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
    SHOW(BEGIN), VALUE(status_of(stream)), SHOW(BEGIN);
    cudaMemsetAsync(words + 1, 0, 4, stream), append<<<1, 1, 0, stream>>>(words, 1);
    cudaEventRecord(fork, stream), cudaStreamWaitEvent(side, fork), VALUE(status_of(side));
    append<<<1, 1, 0, side>>>(words + 1, 7), append<<<1, 1, 0, stream>>>(words, 2);
    cudaEventRecord(join, side), cudaStreamWaitEvent(stream, join);
    cudaStreamCaptureStatus status;
    unsigned long long id;
    size_t count;
    const cudaGraphNode_t *last;
    SHOW(cudaStreamGetCaptureInfo(stream, &status, &id, &graph, &last, nullptr, &count)), VALUE(count);
    combine<<<1, 1, 0, stream>>>(words), cudaMemcpyAsync(pinned, words, 4, cudaMemcpyDeviceToHost, stream);
    cudaLaunchHostFunc(stream, [](void *) { pinned[1] += pinned[0]; }, nullptr);
    SHOW(cudaStreamEndCapture(stream, &graph)), VALUE(status_of(side)), describe(graph);
    SHOW(cudaGraphInstantiate(&runnable, graph, 0)), SHOW(cudaGraphDestroy(graph)), VALUE(run()), VALUE(run()), VALUE(pinned[1]);

    BEGIN, append<<<1, 1, 0, stream>>>(words, 9), SHOW(cudaGraphLaunch(runnable, stream));
    SHOW(cudaStreamEndCapture(stream, &graph)), SHOW(cudaGraphExecDestroy(runnable));
    BEGIN, SHOW(cudaStreamSynchronize(stream)), VALUE(status_of(stream)), SHOW((append<<<1, 1, 0, stream>>>(words, 1)));
    SHOW(cudaStreamEndCapture(stream, &graph)), VALUE(graph), VALUE(status_of(stream));
    BEGIN, SHOW(cudaStreamQuery(stream)), SHOW(cudaStreamEndCapture(stream, &graph));
    BEGIN, SHOW(cudaDeviceSynchronize()), SHOW(cudaStreamEndCapture(stream, &graph));
    BEGIN, SHOW(cudaMalloc(&last, 4)), SHOW(cudaStreamEndCapture(stream, &graph));
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), SHOW(cudaMalloc(&last, 4)), SHOW(cudaStreamEndCapture(stream, &graph));
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    BEGIN, SHOW(cudaThreadExchangeStreamCaptureMode(&mode)), VALUE(mode), SHOW(cudaMalloc(&last, 4));
    cudaThreadExchangeStreamCaptureMode(&mode), SHOW(cudaStreamEndCapture(stream, &graph));
    BEGIN, SHOW((append<<<1, 1>>>(words, 1))), SHOW(cudaStreamEndCapture(stream, &graph));
    BEGIN, cudaEventRecord(fork, stream), SHOW(cudaEventSynchronize(fork)), SHOW(cudaStreamEndCapture(stream, &graph));
    BEGIN, cudaEventRecord(fork, stream), cudaStreamWaitEvent(side, fork), append<<<1, 1, 0, side>>>(words, 1);
    SHOW(cudaStreamEndCapture(stream, &graph)), VALUE(status_of(side));
    BEGIN, cudaEventRecord(fork, stream), cudaStreamWaitEvent(side, fork), SHOW(cudaStreamEndCapture(side, &graph));
    SHOW(cudaStreamEndCapture(stream, &graph));

    int *scratch, pageable = 4;
    BEGIN, SHOW(cudaMallocAsync(&scratch, 4, stream)), cudaMemcpyAsync(scratch, &pageable, 4, cudaMemcpyHostToDevice, stream);
    append<<<1, 1, 0, stream>>>(scratch, 2), cudaMemcpyAsync(words, scratch, 4, cudaMemcpyDeviceToDevice, stream);
    SHOW(cudaFreeAsync(scratch, stream)), SHOW(cudaStreamEndCapture(stream, &graph)), describe(graph);
    cudaGraphInstantiate(&runnable, graph, 0), pageable = 5, VALUE(run(2));
}

void constructions() {
    cudaGraph_t outer, copy;
    cudaGraphNode_t fill, first, second, empty, download, child, record;
    int digit = 1;
    void *arguments[] = {&words, &digit};
    cudaKernelNodeParams launch = {(void *)append, 1, 1, 0, arguments}, read;
    cudaMemsetParams three = {words, 0, 3, 4, 1, 1};
    SHOW(cudaGraphCreate(&graph, 1)), SHOW(cudaGraphCreate(&graph, 0));
    SHOW(cudaGraphAddKernelNode(&second, graph, nullptr, 0, &launch)), digit = 2;
    SHOW(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &three)), SHOW(cudaGraphAddKernelNode(&first, graph, &fill, 1, &launch));
    SHOW(cudaGraphAddDependencies(graph, &first, &second, nullptr, 1)), SHOW(cudaGraphAddDependencies(graph, &first, &second, nullptr, 1));
    SHOW(cudaGraphAddEmptyNode(&empty, graph, &second, 1));
    SHOW(cudaGraphAddMemcpyNode1D(&download, graph, &empty, 1, pinned, words, 4, cudaMemcpyDeviceToHost)), describe(graph);
    launch.blockDim = 2048, SHOW(cudaGraphAddKernelNode(&child, graph, nullptr, 0, &launch)), launch.blockDim = 1;
    SHOW(cudaGraphKernelNodeGetParams(first, &read)), VALUE(read.func == (void *)append), VALUE(*(int *)read.kernelParams[1]);
    SHOW(cudaGraphKernelNodeGetParams(fill, &read));
    SHOW(cudaGraphInstantiate(&runnable, graph, 0)), SHOW(cudaGraphUpload(runnable, stream)), VALUE(run()), VALUE(pinned[0]);
    digit = 5, SHOW(cudaGraphKernelNodeSetParams(first, &launch)), VALUE(run());
    digit = 6, SHOW(cudaGraphExecKernelNodeSetParams(runnable, second, &launch)), VALUE(run());
    SHOW(cudaGraphNodeSetEnabled(runnable, first, 0)), VALUE(run()), cudaGraphNodeSetEnabled(runnable, first, 1);
    cudaGraphExecUpdateResultInfo outcome;
    SHOW(cudaGraphExecUpdate(runnable, graph, &outcome)), VALUE(outcome.result), VALUE(run());
    SHOW(cudaGraphClone(&copy, graph)), SHOW(cudaGraphDestroyNode(download)), describe(graph), describe(copy);
    SHOW(cudaGraphExecUpdate(runnable, graph, &outcome)), VALUE(outcome.result);
    SHOW(cudaGraphAddDependencies(graph, &second, &fill, nullptr, 1)), SHOW(cudaGraphInstantiate(&runnable, graph, 0));
    SHOW(cudaGraphRemoveDependencies(graph, &second, &fill, nullptr, 1)), SHOW(cudaGraphRemoveDependencies(graph, &second, &fill, nullptr, 1));

    cudaEvent_t done;
    cudaEventCreate(&done), cudaGraphCreate(&outer, 0);
    SHOW(cudaGraphAddChildGraphNode(&child, outer, nullptr, 0, copy)), SHOW(cudaGraphAddKernelNode(&first, outer, &fill, 1, &launch));
    cudaGraphAddKernelNode(&first, outer, &child, 1, &launch), SHOW(cudaGraphAddEventRecordNode(&record, outer, &first, 1, done));
    describe(outer), cudaGraphInstantiate(&runnable, outer, 0), VALUE(run()), SHOW(cudaEventQuery(done));
    for (int code : {401, 900, 901, 902, 903, 904, 905, 906, 907, 908, 910})
        printf("%d %s: %s\n", code, cudaGetErrorName(cudaError_t(code)), cudaGetErrorString(cudaError_t(code)));
}

void removals() {
    cudaStreamCaptureStatus status;
    const cudaGraphNode_t *last;
    size_t count;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaMemsetAsync(words, 0, 4, stream);
    cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &last, nullptr, &count);
    SHOW(cudaGraphDestroy(graph)), SHOW(cudaGraphDestroyNode(last[0])), SHOW(cudaStreamEndCapture(stream, &graph));
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    cudaMalloc(&words, 8), cudaMallocHost(&pinned, 8), cudaStreamCreate(&stream), cudaStreamCreate(&side);
    pinned[1] = 0;
    captures(), constructions(), removals();
}
