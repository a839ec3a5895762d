import java.lang.foreign.*;
import java.lang.invoke.*;

/** Has the C library sort with a comparator in Java. */
public class Foreign {
    static int compare(long left, long right) {
        for (int i = 0; i < 2000; i++) left = left * left + right;
        return left == 1 ? 1 : 0;
    }

    public static void main(String[] args) throws Throwable {
        Linker linker = Linker.nativeLinker();
        ValueLayout word = ValueLayout.JAVA_LONG;
        var type = MethodType.methodType(int.class, long.class, long.class);
        var compare = MethodHandles.lookup().findStatic(Foreign.class, "compare", type);
        long callback = linker.upcallStub(compare, FunctionDescriptor.of(ValueLayout.JAVA_INT, word, word), Arena.global()).address();
        var sort = linker.downcallHandle(linker.defaultLookup().find("qsort").get(), FunctionDescriptor.ofVoid(word, word, word, word));
        long array = Arena.global().allocate(8000).address();
        for (int i = 0; i < 40; i++) sort.invokeExact(array, 1000L, 8L, callback);
    }
}
