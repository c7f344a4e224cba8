/* Finds the call instruction that a return address belongs to. */
#pragma once

#include "binary/instruction.h"
#include "collect/plan/observations.h"

struct callers;

struct callers *callers_new(const struct plan_results *results);
void callers_free(struct callers *callers);
DEFINE_OWNED(callers, callers_free)

/* NULL if no call ends there, as when the kernel starts a thread or a signal handler. */
const struct instruction *callers_find(struct callers *callers, location_t return_address);
