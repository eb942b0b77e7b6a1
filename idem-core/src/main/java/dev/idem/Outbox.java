package dev.idem;

/**
 * Work that follows a commit. An entry commits with the current transaction, and its handler then gets it at least once, on
 * some instance. In Spring Boot this is a bean, and a handler is a method with {@code @OutboxHandler}. It is thread safe.
 */
public interface Outbox {

    /**
     * Adds an entry for the handler of a name. The payload is stored as it is now.
     *
     * @throws IllegalStateException outside a read-write transaction on the outbox's database
     * @throws IllegalArgumentException if the name is not 1 to 255 printable characters, or the payload is too large or
     *     cannot be stored
     */
    void add(String name, Object payload);

    /**
     * The same, but the entries of one name, tenant and order key are delivered one at a time, in the order of their
     * transactions. One that fails holds up those behind it, until it is handled or discarded.
     */
    void add(String name, Object payload, String orderKey);
}
