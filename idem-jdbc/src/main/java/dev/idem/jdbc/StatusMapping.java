package dev.idem.jdbc;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.Predicate;
import org.hibernate.engine.spi.EntityEntry;
import org.hibernate.metamodel.mapping.AttributeMapping;
import org.hibernate.metamodel.mapping.BasicValuedModelPart;
import org.hibernate.metamodel.mapping.JdbcMapping;
import org.hibernate.metamodel.mapping.SelectableMapping;
import org.hibernate.persister.entity.EntityPersister;
import org.hibernate.type.descriptor.WrapperOptions;
import org.hibernate.type.descriptor.java.JavaType;
import org.jspecify.annotations.Nullable;

/** How one Hibernate entity type maps a status column, and the column that identifies its row. */
final class StatusMapping {

    private final EntityPersister type;
    private final StatusColumn column;
    final List<AttributeMapping> statusAttributes;

    StatusMapping(EntityPersister type, StatusColumn column) {
        this.type = type;
        this.column = column;
        // A read-only association over the column is never flushed, and so can do no harm.
        this.statusAttributes = attributesOn(column.name(), SelectableMapping::isUpdateable);
    }

    /** Returns whether the entity was loaded from the row that has the given id. */
    boolean isEntityOfRow(Object entity, EntityEntry entry, Object id, WrapperOptions session) {
        if (type.getIdentifierMapping() instanceof BasicValuedModelPart key
                && isSameName(key.getSelectionExpression(), column.idColumn())) {
            return equalsId(key.getJdbcMapping(), entry.getId(), id, session);
        }
        List<AttributeMapping> keys = attributesOn(column.idColumn(), unused -> false);
        if (keys.isEmpty()) {
            throw cannotMove("it does not map " + column.idColumn() + " as a basic attribute or simple id", null);
        }
        AttributeMapping key = keys.get(0);
        Object[] loaded = entry.getLoadedState();
        Object value = loaded == null ? key.getValue(entity) : loaded[key.getStateArrayPosition()];
        return equalsId(key.getSingleJdbcMapping(), value, id, session);
    }

    /** Returns what the attribute holds when the column holds the stored form of the state. */
    Object valueOf(AttributeMapping attribute, Enum<?> state, Object stored, WrapperOptions session) {
        if (!(attribute instanceof BasicValuedModelPart basic)) {
            throw cannotMove("its attribute " + attribute.getAttributeName() + " is not a basic one", null);
        }
        JdbcMapping mapping = basic.getJdbcMapping();
        if (mapping.getMappedJavaType().getJavaTypeClass().equals(state.getDeclaringClass())) {
            return state;
        }
        try {
            return requireNonNull(
                    mapping.convertToDomainValue(mapping.getJdbcJavaType().wrap(stored, session)));
        } catch (RuntimeException e) {
            throw cannotMove("its attribute " + attribute.getAttributeName() + " cannot hold " + stored, e);
        }
    }

    @SuppressWarnings("unchecked") // Both values are of the mapping's own JDBC type.
    private boolean equalsId(JdbcMapping mapping, @Nullable Object value, Object id, WrapperOptions session) {
        JavaType<Object> jdbcType = (JavaType<Object>) mapping.getJdbcJavaType();
        try {
            return value != null
                    && jdbcType.areEqual(mapping.convertToRelationalValue(value), jdbcType.wrap(id, session));
        } catch (RuntimeException e) {
            throw cannotMove(
                    "its " + column.idColumn() + " cannot be compared with a "
                            + id.getClass().getName(),
                    e);
        }
    }

    /** Returns the attributes mapped to a column: all basic ones, and the embeddables and associations that pass the test. */
    private List<AttributeMapping> attributesOn(String name, Predicate<SelectableMapping> includeNonBasic) {
        List<AttributeMapping> found = new ArrayList<>(1);
        for (int i = 0; i < type.getNumberOfAttributeMappings(); i++) {
            AttributeMapping attribute = type.getAttributeMapping(i);
            attribute.forEachSelectable((index, selectable) -> {
                if (isSameName(selectable.getSelectionExpression(), name)
                        && isSameName(tableOf(selectable), column.table())
                        && (attribute instanceof BasicValuedModelPart || includeNonBasic.test(selectable))) {
                    found.add(attribute);
                }
            });
        }
        return found;
    }

    /** With TABLE_PER_CLASS, an inherited attribute names its parent's table, and is stored in the entity's own. */
    private String tableOf(SelectableMapping selectable) {
        String named = selectable.getContainingTableExpression();
        return List.of(type.getPropertySpaces()).contains(named)
                ? named
                : type.getMappedTableDetails().getTableName();
    }

    /** Compares names without their quotes and case, and their schemas only if both have one. */
    private static boolean isSameName(String one, String other) {
        String first = "." + bare(one);
        String second = "." + bare(other);
        return first.endsWith(second) || second.endsWith(first);
    }

    private static String bare(String name) {
        return name.replace("\"", "").replace("`", "").toLowerCase(Locale.ROOT);
    }

    private IllegalStateException cannotMove(String reason, @Nullable Throwable cause) {
        return new IllegalStateException(
                "The move of " + column.table() + "." + column.name() + " is refused. Hibernate has loaded a "
                        + type.getEntityName() + ", whose next flush could put the old status back, and " + reason
                        + ". Make the move before loading the entity, or detach the entity first.",
                cause);
    }
}
