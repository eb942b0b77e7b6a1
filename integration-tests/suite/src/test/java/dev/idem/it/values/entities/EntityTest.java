package dev.idem.it.values.entities;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.spi.ValueCodec;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.json.Codecs;
import jakarta.persistence.EntityManager;
import jakarta.persistence.PersistenceContext;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.function.IntConsumer;
import java.util.function.Supplier;
import org.hibernate.Hibernate;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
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

        @Idempotent(from = Idempotent.From.ARGUMENTS, ignore = "work")
        public void ship(Object entity, Runnable work) {
            work.run();
        }

        @Idempotent(key = "#key", content = "#basket")
        public int count(String key, Basket basket) {
            return basket.items.size();
        }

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
    void whatACallLoadsDoesNotMakeTheSameObjectAnotherCall() {
        App app = APPS.on(Backend.POSTGRESQL);
        Baskets baskets = app.bean(Baskets.class);
        List.of("e", "f", "g", "h").forEach(id -> baskets.save(id, basket(id, 1)));

        baskets.read(entities -> {
            Basket basket = entities.find(Basket.class, "e");
            Item item = entities.find(Item.class, "f");
            Map.<Object, Object>of(basket, basket.items, item, item.basket).forEach((entity, lazy) -> {
                baskets.ship(entity, () -> Hibernate.initialize(lazy));
                assertThatThrownBy(() -> baskets.ship(entity, () -> {})).isInstanceOf(IdemException.Duplicate.class);
            });

            Basket counted = entities.find(Basket.class, "g");
            assertThat(List.of(baskets.count("g", counted), baskets.count("g", counted)))
                    .containsExactly(1, 1);

            Basket guarded = entities.find(Basket.class, "h");
            Supplier<Integer> count = () ->
                    app.bean(Idem.class).guard("count", "h").content(guarded).call(Integer.class, guarded.items::size);
            return assertThat(List.of(count.get(), count.get())).containsExactly(1, 1);
        });
    }

    /** The repeat of the first call loads nothing, so the second call finds the basket in another condition. */
    @Test
    void aSecondCallIsARepeatWhetherOrNotTheFirstHasLoadedItsArgument() {
        Baskets baskets = APPS.on(Backend.POSTGRESQL).bean(Baskets.class);
        baskets.save("i", basket("i", 1));
        Function<EntityManager, Basket> request = entities -> {
            Basket basket = entities.find(Basket.class, "i");
            baskets.count("i", basket);
            baskets.click(basket);
            return basket;
        };

        baskets.read(request);

        assertThatThrownBy(() -> baskets.read(request)).isInstanceOf(IdemException.Duplicate.class);
    }

    @Test
    void aChangeToALazyAssociationIsOtherContent() {
        Baskets baskets = APPS.on(Backend.POSTGRESQL).bean(Baskets.class);
        List.of("j", "k").forEach(id -> baskets.save(id, basket(id, 1)));
        AtomicInteger runs = new AtomicInteger();

        baskets.read(entities -> {
            Basket loaded = entities.find(Basket.class, "j");
            baskets.ship(loaded, () -> Hibernate.initialize(loaded.items));
            loaded.items.get(0).quantity = 2;
            entities.flush();
            baskets.ship(loaded, runs::incrementAndGet);

            Basket unloaded = entities.find(Basket.class, "k");
            baskets.ship(unloaded, () -> {});
            Item added = basket("k2", 1).items.get(0);
            added.basket = unloaded;
            unloaded.items.add(added);
            baskets.ship(unloaded, runs::incrementAndGet);
            return assertThat(Hibernate.isInitialized(unloaded.items)).isFalse();
        });

        assertThat(runs).hasValue(2);
    }

    @Test
    void whatWasAddedToACollectionStillCountsAfterACallHasLoadedIt() {
        Baskets baskets = APPS.on(Backend.POSTGRESQL).bean(Baskets.class);
        baskets.save("l", basket("l", 1));
        IntConsumer request = quantity -> baskets.read(entities -> {
            Basket basket = entities.find(Basket.class, "l");
            basket.items.add(basket("l2", quantity).items.get(0));
            baskets.count("l" + quantity, basket);
            baskets.click(basket);
            entities.clear();
            return basket;
        });

        request.accept(1);
        request.accept(2);

        assertThatThrownBy(() -> request.accept(1)).isInstanceOf(IdemException.Duplicate.class);
    }

    @Test
    void aResultWithAnUnloadedAssociationIsNotLoadedAndItsRepeatIsADuplicate() {
        Baskets baskets = APPS.on(Backend.POSTGRESQL).bean(Baskets.class);
        baskets.save("d", basket("d", 1));

        assertThat(Hibernate.isInitialized(baskets.load("d").basket)).isFalse();
        assertThatThrownBy(() -> baskets.load("d")).isInstanceOf(IdemException.Duplicate.class);
    }

    @Test
    void aLastingEntityIsADetachedCopyAndItsUnloadedAssociationIsRefusedByName() throws IOException {
        Baskets baskets = APPS.on(Backend.POSTGRESQL).bean(Baskets.class);
        baskets.save("m", basket("m", 3));
        ValueCodec values = new ValueCodec(Codecs.of(new DefaultListableBeanFactory()), 1000);

        byte[] stored = baskets.read(entities -> {
            Item item = entities.find(Item.class, "m");
            assertThatThrownBy(() -> values.encodeLasting("It", item, Item.class))
                    .hasMessageContainingAll("'basket'", "not loaded");
            assertThat(Hibernate.isInitialized(item.basket)).isFalse();
            List<Item> items = item.basket.getItems();
            assertThatThrownBy(() -> values.encodeLasting("It", item, Item.class))
                    .hasMessageContainingAll("'basket.items'", "not loaded");
            assertThat(Hibernate.isInitialized(items)).isFalse();
            Hibernate.initialize(items);
            return values.encodeLasting("It", item.basket, Basket.class);
        });

        Basket copy = (Basket) values.decodeLasting(stored, Basket.class);
        assertThat(copy).isExactlyInstanceOf(Basket.class);
        assertThat(copy.items)
                .isExactlyInstanceOf(ArrayList.class)
                .singleElement()
                .matches(item -> item.quantity == 3)
                .extracting(Item::getBasket)
                .isSameAs(copy);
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
