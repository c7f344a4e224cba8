/* One question to a runtime's socket. Errors give the cause alone. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/cleanup.h"
#include "base/error.h"

/* The body of the answer to an HTTP GET. */
GBytes *request_get(const char *socket, const char *path, GError **error);

/*
 * Calls a gRPC method with an empty message. `header` may be NULL. Returns a message of that type,
 * or NULL: without an error if the server does not have the method.
 */
void *request_call(const char *socket, const char *method, const char *header,
		   const ProtobufCMessageDescriptor *type, GError **error);

/* `owned_message Runtimes__Pods *pods = request_call(...)` is freed with its scope. */
void message_cleanup(void *pointer);
#define owned_message __attribute__((cleanup(message_cleanup)))
