package dev.idem.spring.internal.buffer;

import dev.idem.IdemException;
import dev.idem.internal.support.Interrupts;
import java.io.BufferedInputStream;
import java.io.ByteArrayInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.lang.System.Logger.Level;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The bytes of one body, which can be read any number of times. A small body is an array. A larger one stays in memory while
 * the budget is nearly idle, and otherwise goes to a temporary file. Budgets are drawn on as bytes arrive, and never for what
 * a client only says it will send.
 *
 * <p>Design note. The body is the file's bytes, followed by those in {@code memory}. One thread at a time writes or reads.
 * Any thread may close the spool, which ends a write or a read of its file. Bytes in memory can still be read after that.
 * A channel closes itself on a thread whose interrupt flag is set, as a handler may leave it, so each transfer sets that aside.
 */
public final class Spool {
    /** A body up to this size draws on no budget. */
    public static final int SMALL = 8192;

    static final int MAX_IN_MEMORY = 1 << 20;

    /** Bodies take at most one part in so many of the memory, so that slow clients leave the rest for digests. */
    private static final int PARTS_OF_MEMORY = 8;

    /** The JDK copies each read or write through a native buffer of that size, which it keeps for the thread. */
    private static final int MAX_TRANSFER = 1 << 16;

    private static final byte[] EMPTY = {};

    private final Buffers owner;
    private final Budget.Share memoryShare;
    private final DiskRoom room;
    private byte[] memory = EMPTY;
    private int inMemory;
    private long inFile;
    private volatile @Nullable FileChannel file;
    private volatile boolean closed;

    Spool(Buffers owner, DiskRoom room) {
        this.owner = owner;
        this.room = room;
        this.memoryShare = owner.limits.memory().new Share();
    }

    public long size() {
        return inFile + inMemory;
    }

    public boolean isSmall() {
        return size() <= SMALL;
    }

    /** See {@link DiskRoom#expect}. */
    public void expect(long declared) {
        room.expect(declared);
    }

    /** Returns true if this many more bytes can be appended without touching a file. It never blocks. */
    public boolean reserveInMemory(int more) {
        long needed = (long) inMemory + more;
        if (size() + more > room.limit()) {
            return false;
        }
        if (needed <= memory.length) {
            return true;
        }
        if (file != null || needed > MAX_IN_MEMORY) {
            return false;
        }
        int capacity = (int) Math.min(needed <= SMALL ? SMALL : MAX_IN_MEMORY, Math.max(needed, 2L * memory.length));
        if (capacity > SMALL && !memoryShare.growWithin(owner.limits.memory().limit() / PARTS_OF_MEMORY, capacity)) {
            return false;
        }
        memory = Arrays.copyOf(memory, capacity);
        return true;
    }

    /**
     * Makes room for this many more bytes, in a file if it must.
     *
     * @throws IdemException if there is none. The bytes so far stay as they are.
     */
    public void reserve(int more) {
        if (reserveInMemory(more)) {
            return;
        }
        room.growTo(size() + more);
        try {
            flush();
        } catch (IOException e) {
            Budget.NoRoom cause = new Budget.NoRoom("The temporary file failed");
            cause.addSuppressed(e);
            throw new IdemException.StoreUnavailable("A body cannot be written to java.io.tmpdir: " + e, cause);
        }
        if (memory.length != SMALL) {
            memory = new byte[SMALL];
            memoryShare.close();
        }
    }

    public void append(byte[] bytes, int offset, int length) throws IOException {
        append(new ByteArrayInputStream(bytes, offset, length), length);
    }

    /** Appends so many bytes of a stream. */
    public void append(InputStream bytes, int length) throws IOException {
        reserve(length);
        for (int left = length; left > 0; ) {
            if (inMemory == memory.length) {
                flush();
            }
            int count = bytes.readNBytes(memory, inMemory, Math.min(left, memory.length - inMemory));
            if (count == 0) {
                throw new EOFException();
            }
            inMemory += count;
            left -= count;
        }
    }

    /**
     * Appends all of a stream. It reads one byte past the limit at most.
     *
     * @param declared the length that the stream is said to have, or -1. It only saves a copy of a small body.
     */
    public void appendAll(InputStream bytes, long declared) throws IOException {
        for (int next = bytes.read(); next >= 0; next = bytes.read()) {
            long expected = declared > size() ? Math.min(declared - size(), SMALL) : SMALL;
            int step = (int) Math.max(1, Math.min(expected, room.limit() - size()));
            reserve(step);
            memory[inMemory++] = (byte) next;
            inMemory += bytes.readNBytes(memory, inMemory, step - 1);
        }
    }

    /** Returns a stream that appends. */
    public OutputStream asOutputStream() {
        return new OutputStream() {
            @Override
            public void write(int b) throws IOException {
                write(new byte[] {(byte) b}, 0, 1);
            }

            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                append(bytes, offset, length);
            }
        };
    }

    /** Returns the whole body, which must not be changed. Unless it is small, the caller has taken the memory for it. */
    public byte[] toArray() {
        return inFile == 0 && inMemory == memory.length ? memory : after(EMPTY);
    }

    /** Returns a new array with the prefix and then the whole body. */
    public byte[] after(byte[] prefix) {
        byte[] whole = Arrays.copyOf(prefix, Math.toIntExact(prefix.length + size()));
        try {
            open().readNBytes(whole, prefix.length, (int) size());
            return whole;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public void writeTo(OutputStream out) throws IOException {
        if (inFile == 0) {
            out.write(memory, 0, inMemory);
        } else {
            open().transferTo(out);
        }
    }

    /** Returns a stream from the first byte on, which need not be closed. */
    public InputStream open() {
        FileChannel channel = file;
        return channel == null
                ? new ByteArrayInputStream(memory, 0, inMemory)
                : new BufferedInputStream(new Reader(channel));
    }

    /** Returns the body without a copy, or null if it has a file. */
    @Nullable
    ByteBuffer inMemory() {
        return file == null ? ByteBuffer.wrap(memory, 0, inMemory) : null;
    }

    /** Gives back what the body has taken, and deletes its file. It never blocks an event loop. */
    public void close() {
        closed = true;
        memoryShare.close();
        FileChannel channel = file;
        if (channel == null) {
            room.close();
            return;
        }
        owner.fileThreads.execute(() -> {
            try (room) {
                channel.close();
            } catch (IOException e) {
                System.getLogger(Spool.class.getName()).log(Level.WARNING, "A temporary file stays behind", e);
            }
        });
    }

    private void flush() throws IOException {
        FileChannel channel = file != null ? file : createFile();
        for (int done = 0; done < inMemory; ) {
            ByteBuffer piece = ByteBuffer.wrap(memory, done, Math.min(inMemory - done, MAX_TRANSFER));
            long position = inFile + done;
            done += Interrupts.setAside(() -> channel.write(piece, position));
        }
        inFile += inMemory;
        inMemory = 0;
    }

    /** On Unix the file has no name from here on, so not even a crash leaves it behind. */
    private FileChannel createFile() throws IOException {
        Path path = Files.createTempFile("idem-", ".body");
        FileChannel channel;
        try {
            channel = FileChannel.open(
                    path, StandardOpenOption.READ, StandardOpenOption.WRITE, StandardOpenOption.DELETE_ON_CLOSE);
        } catch (IOException e) {
            Files.deleteIfExists(path);
            throw e;
        }
        file = channel;
        // Another thread may have closed the spool just before it had this file.
        if (closed) {
            channel.close();
            throw new ClosedChannelException();
        }
        return channel;
    }

    private final class Reader extends InputStream {
        private final FileChannel channel;
        private long at;

        Reader(FileChannel channel) {
            this.channel = channel;
        }

        @Override
        public int read() throws IOException {
            byte[] one = new byte[1];
            return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
        }

        @Override
        public int read(byte[] into, int offset, int length) throws IOException {
            int count = Math.min(Math.min(length, MAX_TRANSFER), available());
            if (count == 0) {
                return length == 0 ? 0 : -1;
            }
            if (at < inFile) {
                ByteBuffer piece = ByteBuffer.wrap(into, offset, (int) Math.min(count, inFile - at));
                count = Interrupts.setAside(() -> channel.read(piece, at));
            } else {
                System.arraycopy(memory, (int) (at - inFile), into, offset, count);
            }
            at += count;
            return count;
        }

        @Override
        public int available() {
            return (int) Math.min(size() - at, Integer.MAX_VALUE);
        }
    }
}
