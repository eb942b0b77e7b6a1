package dev.idem.spring.internal.http;

import java.net.URI;
import org.jspecify.annotations.Nullable;

/** The HTTP names and limits of one application. The starter's properties explain each. */
public record HttpSettings(
        String keyHeader,
        String tokenHeader,
        String tokenField,
        String tokenPath,
        int tokensPerMinute,
        int maxBodySize,
        boolean anonymous,
        @Nullable URI documentation) {

    public static final String REPLAYED = "Idempotent-Replayed";
}
