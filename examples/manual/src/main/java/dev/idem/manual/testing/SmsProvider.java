package dev.idem.manual.testing;

/** A provider of text messages, which takes no idempotency key and cannot be asked what it has sent. */
public interface SmsProvider {

    /** Returns the id of the message. */
    String send(String orderNo, String text);
}
