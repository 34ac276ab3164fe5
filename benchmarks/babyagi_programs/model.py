"""What needs a model, a feature to a run. No two replies are alike, so each shows what a right one has."""

import json
import sys

import babyagi


def show(what, value):
    print("RESULT", json.dumps([what, value]))


@babyagi.register_function(metadata={"description": "Give the stock of a product."})
def stock(product: str):
    return 4711


feature = sys.argv[1]
if feature == "gpt_call":
    show(feature, "Paris" in babyagi.gpt_call("What is the capital of France? Answer in one word."))
elif feature == "description_writer":
    show(feature, "sum" in babyagi.description_writer("def f(numbers):\n    return sum(numbers)").lower())
elif feature == "embed_input":
    show(feature, [round(number, 4) for number in babyagi.embed_input("stock")[:3]])
elif feature == "find_similar_function":
    babyagi.embed_function_description("stock")
    show(feature, babyagi.find_similar_function("How many of a product are in stock?", 1))
elif feature == "choose_function":
    show(feature, sorted(babyagi.choose_function("How many lamps are in stock?")))
elif feature == "chat_with_functions":
    chat = [{"role": "user", "message": "What is the stock of the product lamp?"}]
    show(feature, "4711" in babyagi.chat_with_functions(chat, ["stock"]).replace(",", ""))
elif feature == "process_user_input":
    babyagi.load_functions("drafts/code_writing_functions")
    show(feature, babyagi.process_user_input("Count the vowels in the word 'banana'"))
else:
    babyagi.load_functions("drafts/code_writing_functions")
    babyagi.load_functions("drafts/self_build")
    show(feature, [sorted(item.keys() - {"error"}) for item in babyagi.self_build("A baker", 1)])
