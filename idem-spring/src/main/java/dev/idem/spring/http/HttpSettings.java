package dev.idem.spring.http;

/** The HTTP names and limits of one application. The starter's properties explain each. */
public record HttpSettings(
        String keyHeader,
        String tokenHeader,
        String tokenField,
        String tokenPath,
        int tokensPerMinute,
        int maxBodySize,
        boolean anonymous) {

    public static final String REPLAYED = "Idempotent-Replayed";
}
