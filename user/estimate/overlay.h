/*
 * Sums of samples over stretches of a row of places, such as runs over instructions. Nothing is
 * ever subtracted, since cold code would drown in the rounding errors of the hot code before it.
 */
#pragma once

#include "estimate/sampled.h"

struct overlay;

struct overlay *overlay_new(size_t places);
void overlay_free(struct overlay *overlay);
DEFINE_OWNED(overlay, overlay_free)

/* To the places from `first` up to, but without, `end`. */
void overlay_add(struct overlay *overlay, size_t first, size_t end, const struct sampled *part);

/* The sum for each place. They are the overlay's, and last until more is added. */
const struct sampled *overlay_sums(struct overlay *overlay);
