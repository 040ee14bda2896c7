// The runtime of the `example` device. There is no chip behind it: its memory is the host's, and
// every call has finished by the time it returns.

#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "paddle/phi/backends/device_ext.h"

namespace {

// Streams, events and device selection have nothing to do on a synchronous device.
template <typename... Arguments>
C_Status Succeed(Arguments...) {
  return C_SUCCESS;
}

C_Status Allocate(const C_Device, void** pointer, size_t size) {
  return posix_memalign(pointer, 64, size) == 0 ? C_SUCCESS : C_FAILED;
}

C_Status Free(const C_Device, void* pointer, size_t) {
  std::free(pointer);
  return C_SUCCESS;
}

C_Status Copy(const C_Device, void* to, const void* from, size_t size) {
  if (size > 0) std::memmove(to, from, size);
  return C_SUCCESS;
}

C_Status CopyOnStream(const C_Device device, C_Stream, void* to, const void* from, size_t size) {
  return Copy(device, to, from, size);
}

C_Status CurrentDevice(const C_Device device) {
  device->id = 0;
  return C_SUCCESS;
}

C_Status CountDevices(size_t* count) {
  *count = 1;
  return C_SUCCESS;
}

C_Status ListDevices(size_t* devices) {
  devices[0] = 0;
  return C_SUCCESS;
}

C_Status MemoryStats(const C_Device, size_t* total, size_t* free) {
  *total = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  *free = *total / 2;
  return C_SUCCESS;
}

C_Status MinChunkSize(const C_Device, size_t* size) {
  *size = 512;
  return C_SUCCESS;
}

}  // namespace

void InitPlugin(CustomRuntimeParams* params) {
  PADDLE_CUSTOM_RUNTIME_CHECK_VERSION(params);
  params->device_type = const_cast<char*>("example");
  params->sub_device_type = const_cast<char*>("host-memory");

  C_DeviceInterface* device = params->interface;
  std::memset(device, 0, sizeof(C_DeviceInterface));
  device->size = sizeof(C_DeviceInterface);

  device->initialize = Succeed;
  device->finalize = Succeed;
  device->init_device = Succeed;
  device->set_device = Succeed;
  device->get_device = CurrentDevice;
  device->deinit_device = Succeed;
  device->create_stream = Succeed;
  device->destroy_stream = Succeed;
  device->create_event = Succeed;
  device->record_event = Succeed;
  device->destroy_event = Succeed;
  device->synchronize_device = Succeed;
  device->synchronize_stream = Succeed;
  device->synchronize_event = Succeed;
  device->stream_wait_event = Succeed;

  device->device_memory_allocate = Allocate;
  device->device_memory_deallocate = Free;
  device->host_memory_allocate = Allocate;
  device->host_memory_deallocate = Free;
  device->memory_copy_h2d = Copy;
  device->memory_copy_d2h = Copy;
  device->memory_copy_d2d = Copy;
  device->async_memory_copy_h2d = CopyOnStream;
  device->async_memory_copy_d2h = CopyOnStream;
  device->async_memory_copy_d2d = CopyOnStream;

  device->get_device_count = CountDevices;
  device->get_device_list = ListDevices;
  device->device_memory_stats = MemoryStats;
  device->device_min_chunk_size = MinChunkSize;
}
