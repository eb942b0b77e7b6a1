package dev.idem.spring.internal.buffer;

import org.jspecify.annotations.Nullable;

/**
 * The budgets of one instance, which the starter's {@code idem.buffers} properties explain.
 *
 * @param maxFileSize the most bytes that one body may have
 */
public record BufferLimits(Budget memory, MemoryQueue memoryQueue, Budget disk, long maxFileSize) {

    /** The application makes its {@code WebClient} filters itself, with no settings to give them, so all share these. */
    public static final BufferLimits OF_CLIENTS = of(null, 4L << 30, 1L << 30);

    /** With null, the memory is a quarter of the heap. */
    public static BufferLimits of(@Nullable Long maxMemory, long maxDisk, long maxFileSize) {
        Budget memory = new Budget(
                "idem.buffers.max-memory",
                maxMemory != null ? maxMemory : Runtime.getRuntime().maxMemory() / 4);
        return new BufferLimits(
                memory, new MemoryQueue(memory), new Budget("idem.buffers.max-disk", maxDisk), maxFileSize);
    }
}
