// Texture and surface forms that are not modelled.
#define KERNEL(name) extern "C" __global__ void name(cudaTextureObject_t object, float* x)

KERNEL(cube) { *x = texCubemap<float>(object, x[0], x[1], x[2]); }
KERNEL(gather) { *x = tex2Dgather<float4>(object, x[0], x[1]).y; }
KERNEL(gradient) { *x = tex2DGrad<float>(object, x[0], x[1], {x[2], x[3]}, {x[4], x[5]}); }
KERNEL(surface) { asm volatile("sured.b.add.1d.u32.trap [%0, {%1}], %1;" ::"l"(object), "r"(int(*x))); }
