#pragma once

#define APART __attribute__((noinline))

extern volatile int sink;

void rare(int x);
void big(int x, int period);
void usual(int x);
void unusual(int x);
void forward(int x);
int descend(int depth);
int compare(const void *a, const void *b);
