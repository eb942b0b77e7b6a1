package dev.idem.spring.internal.buffer;

import org.jspecify.annotations.Nullable;

/**
 * The budgets of one instance, which the starter's {@code idem.buffers} properties explain.
 *
 * @param maxFileSize the most bytes that one body may have
 */
public record BufferLimits(Budget memory, Budget disk, long maxFileSize) {

    /** With null, the memory is a quarter of the heap. */
    public static BufferLimits of(@Nullable Long maxMemory, long maxDisk, long maxFileSize) {
        return new BufferLimits(
                new Budget(
                        "idem.buffers.max-memory",
                        maxMemory != null ? maxMemory : Runtime.getRuntime().maxMemory() / 4),
                new Budget("idem.buffers.max-disk", maxDisk),
                maxFileSize);
    }
}
