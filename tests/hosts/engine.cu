// The engine's file under nvcc, beside a kernel, so that the device pass reads probe.hpp too.

#include "hosts/engine.cpp"

__global__ void halve(float* values) {
  values[threadIdx.x] /= 2;
}
