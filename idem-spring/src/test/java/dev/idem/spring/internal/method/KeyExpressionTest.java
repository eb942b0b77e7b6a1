package dev.idem.spring.internal.method;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.SetupException;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
import org.springframework.util.ClassUtils;

class KeyExpressionTest {

    public record Order(String number) {}

    static class Orders {
        public void place(Order order, String shop) {}
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            '#order.'        | is not SpEL
            'order.number'   | Begin with #
            '#shop + #ordre' | Use one of [order, shop, caller]
            '#p2'            | uses #p2
            '42'             | all calls would share it
            """)
    void aBadKeyIsRefusedAtStartUpWithTheMethodAndTheReason(String text, String reason) {
        assertThatThrownBy(() -> key(text))
                .isInstanceOf(SetupException.class)
                .hasMessageContainingAll("Orders#place(Order,String)", reason);
    }

    @Test
    void aKeySeesParametersByNameAndPositionAndTheAdaptersVariables() {
        assertThat(value("#caller + ':' + #p1 + ':' + #order.number", new Order("7"), "north"))
                .isEqualTo("alice:north:7");
    }

    @Test
    void aMissingPartMakesNoKeyInPlaceOfOneThatCallsWouldShare() {
        assertThat(value("#order.number", null, "north")).isNull();
        assertThat(value("#shop + ':' + #order.number", new Order(null), "north"))
                .isNull();
        assertThat(value("{#shop, #order.number}", new Order("7"), " ")).isNull();
    }

    private static Object value(String text, Order order, String shop) {
        KeyExpression.Key key = key(text).of(new Object[] {order, shop}, Map.of("caller", "alice"));
        return key == null ? null : key.text();
    }

    private static KeyExpression key(String text) {
        Method place = ClassUtils.getMethod(Orders.class, "place", Order.class, String.class);
        return KeyExpression.ofGuard(
                new DefaultListableBeanFactory(), GuardedMethod.of(place, Orders.class), text, Set.of("caller"));
    }
}
