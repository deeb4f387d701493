"""muster cp"""
