/*
 * The fast path: the common micro-operations for the usual case, in which nothing that they touch
 * is unknown. The real CPU often mispredicts which one comes next, and that costs as much as
 * running one. So similar ones share their code, and use arithmetic in place of branches. A
 * function here that returns false has changed nothing.
 */
#pragma once

#include "arithmetic.h"
#include "memory.h"
#include "quiet.h"
#include "shifts.h"

#define BITS(la, number) (la)->registers[number].bits

INLINE __u64 known_b(const struct lookahead *la, const struct uop *uop)
{
	return BITS(la, uop->b) + uop->immediate;
}

INLINE __u64 known_address(const struct lookahead *la, const struct uop *uop)
{
	return BITS(la, uop->a) + (BITS(la, uop->b) << uop->variant) + uop->immediate;
}

INLINE void put_known(struct lookahead *la, const struct uop *uop, __u64 bits)
{
	BITS(la, uop->to) = opaque(bits << uop->excess) >> uop->excess;
}

/* Finds the bytes of an access. On a TLB miss, it leaves the address in la->address. */
INLINE bool reach(struct lookahead *la, __u64 address, __u64 size, bool stores,
		  unaligned_u64 **cell)
{
	address = untagged(address);
	if (rarely(!look_up_tlb(la, address, size, cell))) {
		la->address.bits = address;
		return false;
	}
	LOOKAHEAD_ON_ACCESS(la, address, size, stores);
	return true;
}

INLINE bool load_known(struct lookahead *la, const struct uop *uop)
{
	unaligned_u64 *cell;

	if (!reach(la, known_address(la, uop), uop->size, false, &cell))
		return false;
	put_known(la, uop, *cell);
	return true;
}

INLINE bool store_known(struct lookahead *la, const struct uop *uop)
{
	__u64 address = untagged(known_address(la, uop));
	unaligned_u64 *cell;

	if (!reach(la, address, uop->size, true, &cell))
		return false;

	__u64 before = *cell, after = blend(ALL_BITS >> uop->excess, BITS(la, uop->to), before);

	*cell = after;
	LOOKAHEAD_ON_STORE(la, la->ip + uop->offset, address, uop->size, before, after);
	return true;
}

INLINE bool push_known(struct lookahead *la, __u64 bits)
{
	__u64 top = BITS(la, STACK_POINTER) - 8;
	unaligned_u64 *cell;

	if (!reach(la, top, 8, true, &cell))
		return false;
	*cell = bits;
	BITS(la, STACK_POINTER) = top;
	return true;
}

INLINE bool pop_known(struct lookahead *la, __u64 top, __u64 dropped, __u64 *bits)
{
	unaligned_u64 *cell;

	if (!reach(la, top, 8, false, &cell))
		return false;
	*bits = *cell;
	BITS(la, STACK_POINTER) = top + 8 + dropped;
	return true;
}

/*
 * Stores a result and sets the flags from it. The result comes shifted to the top of the word,
 * which makes every size work alike. `flags` has the carry and the overflow.
 */
INLINE void put_flagged(struct lookahead *la, const struct uop *uop, __u64 result, __u64 flags)
{
	la->flags =
		(flags + (result >> 63) * FLAG_SIGN + FLAG_ZERO) - is_nonzero(result) * FLAG_ZERO;
	result >>= uop->excess;
	la->parity_byte = result;
	BITS(la, uop->to) = result;
}

/* Returns the sum shifted to the top of the word, with its carry and overflow in *flags. */
INLINE __u64 known_sum(const struct lookahead *la, const struct uop *uop, __u64 *flags)
{
	__u64 a = BITS(la, uop->a) << uop->excess, b = known_b(la, uop) << uop->excess;
	__u64 addend = b ^ -(__u64)uop->variant, sum = a + addend + uop->variant;
	__u64 overflow = (a ^ sum) & (addend ^ sum);

	*flags = ((a ^ b ^ sum ^ overflow) >> 63) * FLAG_CARRY + (overflow >> 63) * FLAG_OVERFLOW;
	return sum;
}

INLINE void sum_known(struct lookahead *la, const struct uop *uop)
{
	__u64 flags, sum = known_sum(la, uop, &flags);

	put_flagged(la, uop, sum, flags);
	la->unknown_flags = 0;
}

INLINE void sum_known_keeping_carry(struct lookahead *la, const struct uop *uop)
{
	__u64 flags, sum = known_sum(la, uop, &flags);

	put_flagged(la, uop, sum, blend(FLAG_CARRY, la->flags, flags));
	la->unknown_flags &= FLAG_CARRY;
}

/*
 * Computes and, or and xor without a branch: `and` keeps the bits that both operands have, `xor`
 * those that only one has, and `or` both kinds.
 */
INLINE void combine_known(struct lookahead *la, const struct uop *uop)
{
	__u64 a = BITS(la, uop->a), b = known_b(la, uop), code = uop->code;
	__u64 common = (__s64)opaque(code - UOP_XOR) >> 63,
	      differing = (__s64)opaque(UOP_AND - code) >> 63;

	put_flagged(la, uop, ((a & b & common) | ((a ^ b) & differing)) << uop->excess, 0);
	la->unknown_flags = 0;
}

INLINE bool shift_known(struct lookahead *la, const struct uop *uop)
{
	__u64 excess = uop->excess, count = known_b(la, uop) & 63, kind = uop->variant;

	if (rarely(kind < SHIFT_SHL || !count || count + excess >= 64))
		return false;

	__u64 operand = BITS(la, uop->a) << excess, result, carry;

	if (kind & 1) {
		__u64 sign = (__s64)operand >> 63 & -(kind / 2 & 1);

		result = ((operand ^ sign) >> excess >> count ^ sign) << excess;
		carry = operand >> excess >> (count - 1) & 1;
	} else {
		result = operand << count;
		carry = operand << (count - 1) >> 63;
	}
	put_flagged(la, uop, result,
		    carry * FLAG_CARRY + ((operand ^ result) >> 63) * FLAG_OVERFLOW);
	la->unknown_flags = is_nonzero(count - 1) * FLAG_OVERFLOW;
	return true;
}

/* Parity is left to the slow path, as it is seldom tested and takes long to work out. */
INLINE bool can_look_up_condition(const struct lookahead *la, const struct uop *uop)
{
	return !rarely(condition_of(uop->variant)->needs & (la->unknown_flags | FLAG_PARITY));
}

INLINE bool compute_uncommon_known(struct lookahead *la, const struct uop *uop, __u64 code)
{
	/* A machine with quiet forms has no use for any of the others. */
	if (HAS_QUIET_UOPS && code != UOP_SELECT)
		return false;
	if (code == UOP_SHIFT)
		return shift_known(la, uop);
	if (!HAS_QUIET_UOPS && opaque(code) == UOP_MERGE) {
		BITS(la, uop->to) = merged(known(BITS(la, uop->a)), known(BITS(la, uop->b)),
					   uop->size, uop->variant)
					    .bits;
	} else if (!HAS_QUIET_UOPS && opaque(code) == UOP_EXTEND) {
		put_known(la, uop, (__s64)(BITS(la, uop->b) << uop->variant) >> uop->variant);
	} else if (!HAS_QUIET_UOPS && opaque(code) == UOP_SUM_KEEPING_CARRY) {
		sum_known_keeping_carry(la, uop);
	} else if (opaque(code) < UOP_FIRST_RARE && can_look_up_condition(la, uop)) {
		__u64 holds = look_up_condition(la, uop->variant);

		put_known(la, uop, blend(-holds, known_b(la, uop), BITS(la, uop->a)));
	} else {
		return false;
	}
	return true;
}

INLINE bool access_known(struct lookahead *la, const struct uop *uop, __u64 code)
{
	if (code == UOP_LOAD)
		return load_known(la, uop);
	if (!HAS_STACK_UOPS || opaque(code) == UOP_STORE)
		return store_known(la, uop);
	if (opaque(code) == UOP_PUSH)
		return push_known(la, known_b(la, uop));

	__u64 bits;

	if (!pop_known(la, BITS(la, uop->b), 0, &bits))
		return false;
	BITS(la, uop->to) = bits;
	return true;
}

INLINE enum outcome leave_known(struct lookahead *la, const struct uop *uop)
{
	la->last_ip = la->ip + uop->offset;
	return TO_NEXT_BLOCK;
}

INLINE enum outcome jump_known(struct lookahead *la, const struct uop *uop, __u64 target,
			       __u64 kind)
{
	record_branch(la, la->ip + uop->offset, target, kind);
	return leave_known(la, uop);
}

INLINE enum outcome branch_known(struct lookahead *la, const struct uop *uop, __u64 *ip)
{
	*ip = BITS(la, BLOCK_END);
	if (!look_up_condition(la, uop->variant))
		return leave_known(la, uop);
	*ip += uop->immediate;
	return jump_known(la, uop, *ip, BRANCH_CONDITIONAL);
}

INLINE enum outcome end_known(struct lookahead *la, const struct uop *uop, __u64 code, __u64 *ip)
{
	if (code == UOP_BRANCH)
		return can_look_up_condition(la, uop) ? branch_known(la, uop, ip) : NEEDS_SLOW_PATH;
	if (opaque(code) == UOP_FALL_THROUGH) {
		*ip = BITS(la, BLOCK_END);
		return leave_known(la, uop);
	}
	if (HAS_STACK_UOPS && opaque(code) == UOP_RETURN) {
		if (!pop_known(la, BITS(la, STACK_POINTER), uop->immediate, ip))
			return TLB_MISS;
	} else {
		*ip = known_b(la, uop);
		if (HAS_STACK_UOPS && opaque(code) == UOP_CALL &&
		    !push_known(la, BITS(la, BLOCK_END)))
			return TLB_MISS;
	}
	return jump_known(la, uop, *ip, uop->variant);
}

INLINE enum outcome run_quiet_known(struct lookahead *la, const struct uop *uop, __u64 code,
				    __u64 *ip)
{
	struct value a = known(BITS(la, uop->a));

	if (code < UOP_BRANCH_IF_ZERO) {
		put_known(la, uop, quiet_result(uop, code, a, known(BITS(la, uop->b))).bits);
		return TO_NEXT_UOP;
	}
	if (opaque(code) > UOP_BRANCH_IF_NONZERO) {
		change_flags(la, uop, a);
		return TO_NEXT_UOP;
	}
	*ip = BITS(la, BLOCK_END);
	if (!test_bits(uop, a).bits)
		return leave_known(la, uop);
	*ip += uop->immediate;
	return jump_known(la, uop, *ip, BRANCH_CONDITIONAL);
}

/*
 * The tests of the code are ordered by how often each holds, and opaque() keeps clang from
 * reordering them. A micro-operation that ends a block sets *ip to the next block.
 */
INLINE enum outcome run_known(struct lookahead *la, const struct uop *uop, __u64 *ip)
{
	__u64 code = uop->code;

	if (code <= UOP_BRANCH) {
		if (opaque(code) >= UOP_FIRST_END)
			return end_known(la, uop, opaque(code), ip);
		return access_known(la, uop, opaque(code)) ? TO_NEXT_UOP : TLB_MISS;
	}
	if (opaque(code) <= UOP_ADDRESS) {
		put_known(la, uop, known_address(la, uop));
		return TO_NEXT_UOP;
	}
	if (HAS_QUIET_UOPS && opaque(code) >= UOP_FIRST_QUIET)
		return run_quiet_known(la, uop, opaque(code), ip);
	if (opaque(code) == UOP_SUM)
		sum_known(la, uop);
	else if (opaque(code) <= UOP_XOR)
		combine_known(la, uop);
	else
		return compute_uncommon_known(la, uop, opaque(code)) ? TO_NEXT_UOP
								     : NEEDS_SLOW_PATH;

	/*
	 * A branch usually follows, and testing for it here saves the real CPU several chances to
	 * mispredict.
	 */
	if (uop[1].code == UOP_BRANCH && can_look_up_condition(la, uop + 1))
		return branch_known(la, uop + 1, ip);
	return TO_NEXT_UOP;
}

#undef BITS
