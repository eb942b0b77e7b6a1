package dev.idem.manual.operations;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.Steps;
import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.manual.operations.SupportDesk.Sms;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;

class SupportDeskTest {
    private final List<String> texted = new ArrayList<>();

    @Test
    void aSettledStepGivesItsResultToThatPaymentAloneAndIsNotRunAgain() {
        new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(IdemAutoConfiguration.class))
                .withPropertyValues("idem.store=memory", "idem.namespace=shop")
                .run(context -> {
                    Idem idem = context.getBean(Idem.class);
                    assertThatThrownBy(() -> pay(idem, "A1")).hasMessage("timed out");
                    assertThatThrownBy(() -> pay(idem, "A2")).hasMessage("timed out");

                    new SupportDesk(idem).confirmSms("A1", new Sms("SM42"));

                    assertThat(pay(idem, "A1")).isEqualTo(new Sms("SM42"));
                    assertThatThrownBy(() -> pay(idem, "A2")).isInstanceOf(IdemException.OutcomeUnknown.class);
                    assertThat(texted).containsExactly("A1", "A2");
                });
    }

    private Sms pay(Idem idem, String orderNo) {
        return idem.guard("pay", orderNo)
                .effectsInSteps()
                .call(Sms.class, () -> Steps.current().once("sms", Sms.class, () -> sendAndTimeOut(orderNo)));
    }

    private Sms sendAndTimeOut(String orderNo) {
        texted.add(orderNo);
        throw new IllegalStateException("timed out");
    }
}
