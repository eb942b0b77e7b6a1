package dev.idem.redis.internal;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.idem.redis.internal.RedisCommand.Operation;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;

/**
 * Writes and reads the index of open keys: pages of entries, and lists that name the pages. They are plain strings, so
 * that a user needs no commands beyond those for records. {@code docs/storage.md} gives the layout.
 */
public final class IndexCodec {

    /**
     * The hash tags of the lists. There are several so that a writer can leave one whose shard is down, for the next. Each
     * hashes far from the next, both in a Cluster and under twemproxy's default, which keeps similar names together.
     */
    private static final List<String> TAGS = List.of(
            "bqxdsx", "fsdwbg", "pbksnf", "bjmzbf", "zxphvx", "wrxfnz", "cwdcsj", "bxdsgs", "ddnqwh", "xphmhd",
            "wpcpmq", "rmbdbv", "fgfpkb", "dmfgxq", "kpwnzx", "vgchrw");

    public static final int LISTS = TAGS.size();

    private static final byte[] EMPTY_PAGE = {1, 'P'};
    private static final int ENTRY_BYTES = Digest.BYTES + Long.BYTES;

    /** One owner's claim on one record. */
    public record Entry(Digest id, long owner) {
        public static Entry of(Claim claim) {
            return new Entry(claim.id(), claim.owner());
        }

        public static List<Entry> ofEach(List<Claim> claims) {
            List<Entry> entries = new ArrayList<>(claims.size());
            claims.forEach(claim -> entries.add(of(claim)));
            return entries;
        }
    }

    /** A page as its list names it. It is retired once its writer can no longer add to it. */
    public record ListedPage(long name, boolean retired) {}

    private IndexCodec() {}

    public static byte[] listKey(int list) {
        return listName(list).getBytes(US_ASCII);
    }

    /** A page has the hash tag of its list, so that one call can write both. */
    public static byte[] pageKey(int list, long name) {
        return (listName(list) + ":" + HexFormat.of().toHexDigits(name)).getBytes(US_ASCII);
    }

    /** Returns a command that does nothing. As the first of a call, it leads that to the shard of the list and its pages. */
    public static RedisCommand lead(int list) {
        return RedisCommand.on(Operation.LIST_PAGES, listKey(list));
    }

    public static byte[] names(List<Long> names) {
        ByteBuffer out = ByteBuffer.allocate(names.size() * Long.BYTES);
        names.forEach(out::putLong);
        return out.array();
    }

    /** Reads the reply to {@code READ_LIST}. */
    public static List<ListedPage> readList(Object reply) {
        List<ListedPage> pages = new ArrayList<>();
        if (reply instanceof byte[] list) {
            long now = ByteBuffer.wrap(list).getLong(list.length - Long.BYTES);
            ByteBuffer in = ByteBuffer.wrap(list).position(EMPTY_PAGE.length);
            while (in.remaining() >= 3 * Long.BYTES) {
                pages.add(new ListedPage(in.getLong(), in.getLong() <= now));
            }
        }
        return pages;
    }

    static byte[] page(List<Entry> entries) {
        ByteBuffer out = ByteBuffer.allocate(EMPTY_PAGE.length + entries.size() * ENTRY_BYTES)
                .put(EMPTY_PAGE);
        for (Entry entry : entries) {
            out.putLong(entry.id.high()).putLong(entry.id.low()).putLong(entry.owner);
        }
        return out.array();
    }

    /** Reads the reply to a {@code READ} of a page, which may be gone. */
    public static List<Entry> readPage(Object reply) {
        List<Entry> entries = new ArrayList<>();
        if (reply instanceof byte[] page) {
            for (int at = EMPTY_PAGE.length; at + ENTRY_BYTES <= page.length; at += ENTRY_BYTES) {
                ByteBuffer in = ByteBuffer.wrap(page, at, ENTRY_BYTES);
                entries.add(new Entry(Digest.read(in), in.getLong()));
            }
        }
        return entries;
    }

    /** Returns the command that leaves only these entries of a page, or deletes it, unless it has changed since the read. */
    public static RedisCommand trim(byte[] pageKey, byte[] read, List<Entry> left) {
        byte[] after = left.isEmpty() ? new byte[0] : page(left);
        ByteBuffer payload = ByteBuffer.allocate(Short.BYTES + read.length + after.length);
        payload.putShort((short) read.length).put(read).put(after);
        return new RedisCommand(Operation.TRIM_PAGE, pageKey, payload.array(), RedisCommand.NO_EXPIRY);
    }

    static String listName(int list) {
        return RecordCodec.KEY_PREFIX + "open:{" + TAGS.get(list) + "}";
    }
}
