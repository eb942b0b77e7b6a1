package dev.idem.it.values.entities;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.spring.Idempotent;
import jakarta.persistence.EntityManager;
import jakarta.persistence.PersistenceContext;
import java.util.List;
import java.util.function.Function;
import org.hibernate.Hibernate;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.transaction.annotation.Transactional;

/** Entities that refer to each other, as arguments and as results. */
class EntityTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Baskets.class)
            .with("jpa")
            .set("spring.jpa.hibernate.ddl-auto", "update")
            .withoutWeb());

    @AutoConfigurationPackage
    static class Baskets {

        @PersistenceContext
        private EntityManager entities;

        @Idempotent(key = "#key")
        @Transactional
        public Basket save(String key, Basket basket) {
            entities.persist(basket);
            return basket;
        }

        @Idempotent(key = "#key")
        @Transactional
        public Item load(String key) {
            return entities.find(Item.class, key);
        }

        @Idempotent(from = Idempotent.From.ARGUMENTS)
        public void click(Object entity) {}

        @Transactional
        public <T> T read(Function<EntityManager, T> work) {
            return work.apply(entities);
        }
    }

    @Test
    void aTwoWayEntityIsComparedAndReplayedWithItsCycle() {
        Baskets baskets = APPS.on(Backend.POSTGRESQL).bean(Baskets.class);
        baskets.save("a", basket("a", 1));

        Basket replay = baskets.save("a", basket("a", 1));

        assertThat(replay.items)
                .singleElement()
                .matches(item -> item.quantity == 1)
                .extracting(Item::getBasket)
                .isSameAs(replay);
        assertThatThrownBy(() -> baskets.save("a", basket("a", 2))).isInstanceOf(IdemException.KeyReused.class);
    }

    @Test
    void lookingAtAnArgumentLoadsNoLazyAssociation() {
        Baskets baskets = APPS.on(Backend.POSTGRESQL).bean(Baskets.class);
        baskets.save("b", basket("b", 1));
        baskets.save("c", basket("c", 1));

        baskets.read(entities -> {
            Item item = entities.find(Item.class, "b");
            Basket basket = entities.find(Basket.class, "c");
            baskets.click(item);
            baskets.click(basket);
            baskets.click(item.basket);
            baskets.click(entities.getReference(Basket.class, "a"));
            assertThatThrownBy(() -> baskets.click(item)).isInstanceOf(IdemException.Duplicate.class);
            return assertThat(List.of(item.basket, basket.items)).noneMatch(Hibernate::isInitialized);
        });
    }

    @Test
    void aResultWithAnUnloadedAssociationIsNotLoadedAndItsRepeatIsADuplicate() {
        Baskets baskets = APPS.on(Backend.POSTGRESQL).bean(Baskets.class);
        baskets.save("d", basket("d", 1));

        assertThat(Hibernate.isInitialized(baskets.load("d").basket)).isFalse();
        assertThatThrownBy(() -> baskets.load("d")).isInstanceOf(IdemException.Duplicate.class);
    }

    private static Basket basket(String id, int quantity) {
        Basket basket = new Basket();
        basket.id = id;
        Item item = new Item();
        item.id = id;
        item.quantity = quantity;
        item.basket = basket;
        basket.items.add(item);
        return basket;
    }
}
