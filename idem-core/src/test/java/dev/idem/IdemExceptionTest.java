package dev.idem;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class IdemExceptionTest {

    private static final String SECRET = "SELECT secret";

    @Test
    void eachKindOfRefusalHasTextInBothLanguagesWithNothingOfItsCause() {
        List<IdemException> refusals = List.of(
                new IdemException.KeyMissing(SECRET),
                new IdemException.KeyInvalid(SECRET),
                new IdemException.TokenInvalid(),
                new IdemException.CallerUnknown(),
                new IdemException.TenantUnknown(SECRET),
                new IdemException.Duplicate(SECRET, new SQLException(SECRET)),
                new IdemException.OutcomeUnknown(SECRET),
                new IdemException.InProgress(SECRET),
                new IdemException.Locked(SECRET),
                new IdemException.TooLarge(SECRET),
                new IdemException.KeyReused(SECRET),
                new IdemException.TooManyTokens(Duration.ofSeconds(1)),
                new IdemException.StoreUnavailable(SECRET, new SQLException(SECRET)));

        assertThat(refusals).hasSameSizeAs(IdemException.class.getPermittedSubclasses());
        assertThat(refusals).allSatisfy(refusal -> {
            assertThat(refusal.userMessage(Locale.SIMPLIFIED_CHINESE)).matches("[\\p{IsHan}，。]+");
            assertThat(refusal.userMessage(Locale.ENGLISH))
                    .matches("[A-Za-z ,.]+")
                    .doesNotContain("secret")
                    .isEqualTo(refusal.userMessage(Locale.FRENCH));
        });
    }

    @Test
    void aRefusalWithACustomMessageCanStillBeSerializedAsABrokersReply() throws Exception {
        IdemException refusal = new IdemException.Duplicate("pay");
        refusal.useCustomMessage(locale -> Optional.of("Paid"));
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(refusal);
        }

        IdemException copy =
                (IdemException) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();

        assertThat(refusal.userMessage(Locale.ENGLISH)).isEqualTo("Paid");
        assertThat(copy.userMessage(Locale.ENGLISH)).isEqualTo("This was already submitted.");
    }
}
