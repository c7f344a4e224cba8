/* A listing as text, for the terminal. */
#pragma once

#include "report/listing.h"

void listing_print(const struct listing *listing, const struct terminal *terminal);
