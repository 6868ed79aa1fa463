// SPDX-License-Identifier: GPL-2.0
/*
 * Throttle events whose work is not done in a PMU's interrupt.
 */
#include <linux/math64.h>
#include <linux/perf_event.h>
#include <linux/sched/clock.h>

#include "internal.h"

/**
 * DOC: throttle
 *
 * The usual throttle counts an event's samples in a tick, and learns their cost
 * from the PMU's interrupts. It does not see work that is done elsewhere, it
 * forgets at every context switch, and it lets one sample a tick through
 * however long that takes. Its rate is also the same for everyone, so to lower
 * that would let one user slow all others' events.
 *
 * So the time of such work is charged to the ring that it is for. A ring may
 * take perf_cpu_time_max_percent of its CPU, and may have one second's share in
 * advance. While it has had more, those of its events that cause such work go
 * on counting but take no samples. PERF_RECORD_THROTTLE and
 * PERF_RECORD_UNTHROTTLE say from when to when.
 */

#define MAX_ADVANCE	NSEC_PER_SEC

/**
 * perf_throttle_check - Tell whether an event is to leave out a sample
 * @event: the event, which may write to its ring from this CPU
 * @now: local_clock()
 *
 * Context: Any, including NMI, with preemption off.
 * Return: true if its ring has had more than its share of time.
 */
bool perf_throttle_check(struct perf_event *event, u64 now)
{
	struct perf_buffer *rb;
	bool throttled;

	guard(rcu)();
	rb = READ_ONCE((event->parent ?: event)->rb);
	throttled = rb && READ_ONCE(rb->due_at) > now + MAX_ADVANCE;

	if (throttled != event->ring_throttled) {
		event->ring_throttled = throttled;
		perf_log_throttle(event, !throttled);
	}
	return throttled;
}

/**
 * perf_throttle_charge - Charge work to the ring of an event
 * @event: the event, which may write to its ring from this CPU
 * @start: local_clock() when the work began
 * @least: the nanoseconds whose share the work takes, however quick it was
 *
 * Context: Preemption off.
 */
void perf_throttle_charge(struct perf_event *event, u64 start, u64 least)
{
	unsigned int percent = READ_ONCE(sysctl_perf_cpu_time_max_percent);
	struct perf_buffer *rb;
	u64 cost = 0;

	/* No one piece takes a tick, unless the CPU was taken away. */
	if (percent && percent < 100)
		cost = div_u64(min_t(u64, local_clock() - start, TICK_NSEC) * 100, percent);
	cost = max(cost, least);

	/* A charge that interrupts this one is forgiven. */
	guard(rcu)();
	rb = READ_ONCE((event->parent ?: event)->rb);
	if (rb)
		WRITE_ONCE(rb->due_at, max(READ_ONCE(rb->due_at), start) + cost);
}
