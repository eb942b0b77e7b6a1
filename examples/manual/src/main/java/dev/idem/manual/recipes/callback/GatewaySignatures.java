package dev.idem.manual.recipes.callback;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLEncoder;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.stereotype.Component;

@Component
public class GatewaySignatures {

    private final SecretKeySpec secret;

    public GatewaySignatures(@Value("${shop.gateway-secret}") String secret) {
        this.secret = new SecretKeySpec(secret.getBytes(UTF_8), "HmacSHA256");
    }

    /** The field "sign" must be the HMAC of all the other fields, sorted by name and written as a form. */
    public boolean isValid(Map<String, String> notice) throws GeneralSecurityException {
        String signed = new TreeMap<>(notice)
                .entrySet().stream()
                        .filter(field -> !field.getKey().equals("sign"))
                        .map(field -> encode(field.getKey()) + "=" + encode(field.getValue()))
                        .collect(Collectors.joining("&"));
        Mac mac = Mac.getInstance(secret.getAlgorithm());
        mac.init(secret);
        String expected = HexFormat.of().formatHex(mac.doFinal(signed.getBytes(UTF_8)));
        String given = notice.getOrDefault("sign", "");
        return MessageDigest.isEqual(expected.getBytes(UTF_8), given.getBytes(UTF_8));
    }

    private static String encode(String text) {
        return URLEncoder.encode(text, UTF_8);
    }
}
