// Stands in for NVIDIA's library. Card 0 has an energy counter, card 1 has only a power sensor, as
// before Volta, and card 2 is hidden from this user, as by a container.

#include <cstdio>

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): these are NVML's names
struct nvmlDevice_st {
  unsigned index = 0;
};

namespace {

enum status { success = 0, uninitialized = 1, not_supported = 3, no_permission = 4, lost = 15 };

nvmlDevice_st cards[] = {{0}, {1}};

} // namespace

extern "C" {

// The test sets and reads these.
int mock_users = 0;
int mock_status = success;
unsigned long long mock_millijoules = 0;
unsigned mock_milliwatts = 0;

int nvmlInit_v2() {
  mock_users += mock_status == success ? 1 : 0;
  return mock_status;
}

int nvmlShutdown() {
  --mock_users;
  return success;
}

const char* nvmlErrorString(int result) {
  return result == lost ? "GPU is lost" : "Insufficient Permissions";
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 3;
  return mock_users > 0 ? success : uninitialized;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_st** device) {
  if (index > 1) {
    return no_permission;
  }
  *device = &cards[index];
  return success;
}

int nvmlDeviceGetUUID(nvmlDevice_st* device, char* uuid, unsigned length) {
  std::snprintf(uuid, length, "GPU-c0ffee%u", device->index);
  return success;
}

int nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_st* device, unsigned long long* energy) {
  *energy = mock_millijoules;
  return device->index == 0 ? mock_status : not_supported;
}

int nvmlDeviceGetPowerUsage(nvmlDevice_st* /*device*/, unsigned* power) {
  *power = mock_milliwatts;
  return mock_status;
}
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
