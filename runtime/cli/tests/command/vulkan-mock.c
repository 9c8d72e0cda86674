// Stands in front of Vulkan's loader, which is at the path LOADER, and changes what it tells as the variable MOCK says:
//   old   The driver is lavapipe 22.3.
//   lost  The first kernel never ends, and whoever waits learns that the device is lost.
//   fma   The driver has VK_KHR_shader_fma, and preserves subnormal numbers. It saves its first module as `module.spv`,
//         and loads none.
//   count Each submission that dispatches prints how often.
//   idle  Nothing is submitted, and semaphores are made up, for a driver that can only compile.
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define FMA_EXTENSION "VK_KHR_shader_fma"
#define FMA_FEATURES ((VkStructureType)1000579000)

typedef struct {
    VkStructureType sType;
    void *pNext;
    VkBool32 float16, float32, float64;
} FmaFeatures;

// Each mock `NAME` calls the loader's function through `real_NAME`.
#define MOCK(result, name, ...) static PFN_vk##name real_##name; static result name(__VA_ARGS__)
#define REPLACE(mock) if (real && (!strcmp(name, "vk" #mock) || !strcmp(name, "vk" #mock "KHR"))) \
    return real_##mock = (PFN_vk##mock)real, (PFN_vkVoidFunction)mock

static int is(const char *mode) { return !strcmp(getenv("MOCK"), mode); }

static void *find(const void *chain, VkStructureType type) {
    const VkBaseInStructure *link = chain;
    while (link && link->sType != type) link = link->pNext;
    return (void *)link;
}

static void make_old(VkPhysicalDeviceProperties *properties) {
    properties->vendorID = VK_VENDOR_ID_MESA;
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_CPU;
    properties->driverVersion = 1;
}

MOCK(void, GetPhysicalDeviceProperties, VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
    real_GetPhysicalDeviceProperties(device, properties);
    if (is("old")) make_old(properties);
}

MOCK(void, GetPhysicalDeviceProperties2, VkPhysicalDevice device, VkPhysicalDeviceProperties2 *properties) {
    real_GetPhysicalDeviceProperties2(device, properties);
    VkPhysicalDeviceDriverProperties *driver = find(properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES);
    VkPhysicalDeviceVulkan12Properties *core = find(properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES);
    if (is("old")) make_old(&properties->properties);
    if (is("old") && driver) {
        strcpy(driver->driverName, "llvmpipe");
        strcpy(driver->driverInfo, "Mesa 22.3.6");
    }
    if (is("fma") && core) core->shaderDenormPreserveFloat32 = core->shaderRoundingModeRTEFloat32 = VK_TRUE;
}

MOCK(VkResult, EnumerateDeviceExtensionProperties, VkPhysicalDevice device, const char *layer, uint32_t *count,
     VkExtensionProperties *all) {
    VkResult result = real_EnumerateDeviceExtensionProperties(device, layer, count, all);
    // In place of one that Petrary does not look for.
    if (is("fma") && all) strcpy(all[0].extensionName, FMA_EXTENSION);
    return result;
}

MOCK(void, GetPhysicalDeviceFeatures2, VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *features) {
    real_GetPhysicalDeviceFeatures2(device, features);
    FmaFeatures *fma = find(features, FMA_FEATURES);
    if (is("fma") && fma) fma->float32 = VK_TRUE;
}

MOCK(VkResult, CreateDevice, VkPhysicalDevice physical, const VkDeviceCreateInfo *wish,
     const VkAllocationCallbacks *allocator, VkDevice *device) {
    VkDeviceCreateInfo passed = *wish;
    const char *others[wish->enabledExtensionCount + 1];
    if (is("fma")) {
        FmaFeatures *fma = find(wish, FMA_FEATURES);
        if (!fma || !fma->float32) return VK_ERROR_FEATURE_NOT_PRESENT;
        passed.ppEnabledExtensionNames = others;
        passed.enabledExtensionCount = 0;
        for (uint32_t index = 0; index < wish->enabledExtensionCount; index++) {
            const char *name = wish->ppEnabledExtensionNames[index];
            if (strcmp(name, FMA_EXTENSION)) others[passed.enabledExtensionCount++] = name;
        }
        if (passed.enabledExtensionCount == wish->enabledExtensionCount) return VK_ERROR_EXTENSION_NOT_PRESENT;
    }
    return real_CreateDevice(physical, &passed, allocator, device);
}

MOCK(VkResult, CreateShaderModule, VkDevice device, const VkShaderModuleCreateInfo *info,
     const VkAllocationCallbacks *allocator, VkShaderModule *module) {
    if (!is("fma")) return real_CreateShaderModule(device, info, allocator, module);
    FILE *file = fopen("module.spv", "wb");
    fwrite(info->pCode, 1, info->codeSize, file);
    fclose(file);
    return VK_ERROR_UNKNOWN;
}

static atomic_int has_dispatched;
// The buffer of each dispatch that has not been submitted.
static VkCommandBuffer dispatched_in[64];
static int dispatches;

static int is_lost(void) { return is("lost") && has_dispatched; }

MOCK(void, CmdDispatch, VkCommandBuffer buffer, uint32_t x, uint32_t y, uint32_t z) {
    real_CmdDispatch(buffer, x, y, z);
    has_dispatched = 1;
    if (is("count")) dispatched_in[dispatches++] = buffer;
}

MOCK(VkResult, WaitSemaphores, VkDevice device, const VkSemaphoreWaitInfo *info, uint64_t timeout) {
    if (is("idle")) return VK_SUCCESS;
    return is_lost() ? VK_ERROR_DEVICE_LOST : real_WaitSemaphores(device, info, timeout);
}

MOCK(VkResult, GetSemaphoreCounterValue, VkDevice device, VkSemaphore semaphore, uint64_t *value) {
    *value = 0;
    return is("idle") ? VK_SUCCESS : real_GetSemaphoreCounterValue(device, semaphore, value);
}

MOCK(VkResult, CreateSemaphore, VkDevice device, const VkSemaphoreCreateInfo *info,
     const VkAllocationCallbacks *allocator, VkSemaphore *semaphore) {
    *semaphore = VK_NULL_HANDLE;
    return is("idle") ? VK_SUCCESS : real_CreateSemaphore(device, info, allocator, semaphore);
}

MOCK(VkResult, QueueSubmit, VkQueue queue, uint32_t count, const VkSubmitInfo *submissions, VkFence fence) {
    int found = 0;
    for (const VkSubmitInfo *submission = submissions; submission < submissions + count; submission++)
        for (uint32_t buffer = 0; buffer < submission->commandBufferCount; buffer++)
            for (int dispatch = 0; dispatch < dispatches; dispatch++)
                if (dispatched_in[dispatch] == submission->pCommandBuffers[buffer]) dispatched_in[dispatch] = NULL, found++;
    if (found) printf("[%d]", found);
    return is("idle") || is_lost() ? VK_SUCCESS : real_QueueSubmit(queue, count, submissions, fence);
}

static PFN_vkVoidFunction replaced(const char *name, PFN_vkVoidFunction real);

MOCK(PFN_vkVoidFunction, GetDeviceProcAddr, VkDevice device, const char *name) {
    return replaced(name, real_GetDeviceProcAddr(device, name));
}

static PFN_vkVoidFunction replaced(const char *name, PFN_vkVoidFunction real) {
    REPLACE(GetPhysicalDeviceProperties);
    REPLACE(GetPhysicalDeviceProperties2);
    REPLACE(EnumerateDeviceExtensionProperties);
    REPLACE(GetPhysicalDeviceFeatures2);
    REPLACE(CreateDevice);
    REPLACE(CreateShaderModule);
    REPLACE(CmdDispatch);
    REPLACE(WaitSemaphores);
    REPLACE(GetSemaphoreCounterValue);
    REPLACE(CreateSemaphore);
    REPLACE(QueueSubmit);
    REPLACE(GetDeviceProcAddr);
    return real;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    PFN_vkGetInstanceProcAddr real = (PFN_vkGetInstanceProcAddr)dlsym(dlopen(LOADER, RTLD_NOW), "vkGetInstanceProcAddr");
    return replaced(name, real(instance, name));
}
