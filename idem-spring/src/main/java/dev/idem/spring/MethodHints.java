package dev.idem.spring;

import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Method;
import org.springframework.aot.hint.BindingReflectionHintsRegistrar;
import org.springframework.aot.hint.ExecutableMode;
import org.springframework.aot.hint.ReflectionHints;
import org.springframework.aot.hint.annotation.ReflectiveProcessor;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.util.ReflectionUtils;

/** Tells Spring AOT what expressions, the codec and recovery reach by reflection for one annotated method. */
final class MethodHints implements ReflectiveProcessor {

    @Override
    public void registerReflectionHints(ReflectionHints hints, AnnotatedElement element) {
        if (!(element instanceof Method method)) {
            return;
        }
        hints.registerMethod(method, ExecutableMode.INVOKE);
        BindingReflectionHintsRegistrar binding = new BindingReflectionHintsRegistrar();
        binding.registerReflectionHints(hints, method.getGenericParameterTypes());
        binding.registerReflectionHints(hints, method.getGenericReturnType());
        Idempotent guard = AnnotatedElementUtils.findMergedAnnotation(method, Idempotent.class);
        Method recover = guard == null
                ? null
                : ReflectionUtils.findMethod(method.getDeclaringClass(), guard.recover(), method.getParameterTypes());
        if (recover != null) {
            hints.registerMethod(recover, ExecutableMode.INVOKE);
        }
    }
}
