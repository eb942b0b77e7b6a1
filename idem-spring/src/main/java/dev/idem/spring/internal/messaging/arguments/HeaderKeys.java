package dev.idem.spring.internal.messaging.arguments;

import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.method.KeyExpression;
import java.util.List;
import java.util.regex.Pattern;
import org.springframework.core.MethodParameter;
import org.springframework.core.annotation.AnnotatedMethod;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.Headers;

/** Recognises a key that reads nothing of a message but its headers, and so is the same for all fragments of a batch. */
public final class HeaderKeys {

    private static final String SPRING = "org\\.springframework\\.(amqp\\.core|messaging)\\.";
    private static final Pattern HEADERS_TYPE = Pattern.compile(SPRING + "Message(Properties|Headers)\\b");
    private static final Pattern MESSAGE_TYPE = Pattern.compile(SPRING + "Message\\b");
    private static final Pattern READS_HEADERS = Pattern.compile("(?i)\\.(get)?(headers|messageProperties)\\b");
    private static final Pattern READS_BODY = Pattern.compile("(?i)\\.(get)?(payload|body)\\b");

    private HeaderKeys() {}

    /** The index of the payloads is that of the parameter whose elements are {@code #item}. */
    public static boolean include(KeyExpression key, GuardedMethod guarded, int payloads) {
        List<String> names = guarded.parameterNames();
        for (MethodParameter parameter : new AnnotatedMethod(guarded.method()).getMethodParameters()) {
            int index = parameter.getParameterIndex();
            String name = index < names.size() ? "|" + Pattern.quote(names.get(index)) : "";
            boolean used = Pattern.compile("#([pa]" + index + name + ")\\b")
                            .matcher(key.text())
                            .find()
                    || (index == payloads && key.uses("item"));
            if (used && !givesHeaders(parameter, key.text())) {
                return false;
            }
        }
        return true;
    }

    private static boolean givesHeaders(MethodParameter parameter, String key) {
        String type = parameter.getGenericParameterType().getTypeName();
        if (MESSAGE_TYPE.matcher(type).find()) {
            return READS_HEADERS.matcher(key).find() && !READS_BODY.matcher(key).find();
        }
        return parameter.hasParameterAnnotation(Header.class)
                || parameter.hasParameterAnnotation(Headers.class)
                || HEADERS_TYPE.matcher(type).find();
    }
}
