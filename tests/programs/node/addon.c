// A node addon that is one function, which calls its argument. Node-API is stable, so it needs no headers.
#include <stddef.h>

typedef void *handle;
int napi_get_cb_info(handle environment, handle call, size_t *count, handle *arguments, handle *receiver, void **data);
int napi_call_function(handle environment, handle receiver, handle function, size_t count, const handle *arguments,
                       handle *result);
int napi_create_function(handle environment, const char *name, size_t length, handle (*function)(handle, handle),
                         void *data, handle *result);

static handle addon_calls_back(handle environment, handle call)
{
    size_t count = 1;
    handle function, receiver, result;
    napi_get_cb_info(environment, call, &count, &function, &receiver, NULL);
    napi_call_function(environment, receiver, function, 0, NULL, &result);
    return result;
}

handle napi_register_module_v1(handle environment, handle exports)
{
    napi_create_function(environment, NULL, 0, addon_calls_back, NULL, &exports);
    return exports;
}
